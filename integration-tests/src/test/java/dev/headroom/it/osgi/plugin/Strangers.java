package dev.headroom.it.osgi.plugin;

import dev.headroom.pool.FreeRanges;
import dev.headroom.pool.Placement;
import dev.headroom.store.EvictionPolicy;
import java.util.List;

/** A third party's providers, which know nothing of OSGi. */
public final class Strangers {
  private Strangers() {}

  /** Predicts nothing. */
  public static class Clueless implements EvictionPolicy {
    @Override
    public String name() {
      return "clueless";
    }

    @Override
    public Forecast newForecast() {
      return new Forecast() {
        @Override
        public void leased(Object sequence, List<Use> uses) {}

        @Override
        public long distance(Object item) {
          return UNKNOWN;
        }
      };
    }
  }

  /** Takes a built-in policy's name. */
  public static final class Namesake extends Clueless {
    @Override
    public String name() {
      return "lru";
    }
  }

  /** Cannot be created. */
  public static final class Broken extends Clueless {
    public Broken() {
      throw new IllegalStateException("no licence");
    }
  }

  /** Rounds every block up to whole pages. */
  public static final class Paged implements Placement {
    @Override
    public String name() {
      return "paged";
    }

    @Override
    public FreeRanges newFreeRanges() {
      return Placement.named("best-fit").newFreeRanges();
    }

    @Override
    public long roundedSize(long byteSize) {
      return Math.ceilDiv(byteSize, 4096) * 4096;
    }
  }
}
