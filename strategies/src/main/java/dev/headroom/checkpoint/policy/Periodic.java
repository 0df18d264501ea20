package dev.headroom.checkpoint.policy;

import dev.headroom.api.Tier;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.OnlinePolicy;
import dev.headroom.checkpoint.Schedule;

/** Keeps every so many outputs, and recomputes the rest from them. */
public abstract sealed class Periodic implements OnlinePolicy {
  private final String name;
  private final int interval;
  private final Tier tier;

  private Periodic(String name, int interval, Tier tier) {
    this.name = name;
    this.interval = interval;
    this.tier = tier;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public boolean usesSizesAndCosts() {
    return false;
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Choices.Fate fate = tier == Tier.DISK ? Choices.Fate.SPILL : Choices.Fate.KEEP;
    return EarlyFetches.of(Choices.every(chain, interval, fate).schedule(), budgetBytes, 2);
  }

  @Override
  public boolean keeps(long operation, long bytesInUse, long budgetBytes) {
    return operation % interval == 0;
  }

  @Override
  public Tier tier() {
    return tier;
  }

  /** The policy {@code every:N}. Without an argument, N is 2. */
  public static final class Every extends Periodic {
    public Every() {
      super("every", 2, Tier.DEVICE);
    }

    private Every(int interval) {
      super("every:" + interval, interval, Tier.DEVICE);
    }

    @Override
    public CheckpointPolicy withArgument(String argument) {
      if (!argument.matches("0*[1-9][0-9]{0,8}")) {
        throw new IllegalArgumentException(
            "The policy 'every' takes a whole number from 1 up, as in every:4, not '%s'"
                .formatted(argument));
      }
      return new Every(Integer.parseInt(argument));
    }
  }

  /** The preset {@code basic}. */
  public static final class Basic extends Periodic {
    public Basic() {
      super("basic", 1, Tier.DEVICE);
    }
  }

  /** The preset {@code standard}. */
  public static final class Standard extends Periodic {
    public Standard() {
      super("standard", 2, Tier.DEVICE);
    }
  }

  /** The preset {@code aggressive}. */
  public static final class Aggressive extends Periodic {
    public Aggressive() {
      super("aggressive", 4, Tier.DEVICE);
    }
  }

  /** The preset {@code extreme}. */
  public static final class Extreme extends Periodic {
    public Extreme() {
      super("extreme", 8, Tier.DISK);
    }
  }
}
