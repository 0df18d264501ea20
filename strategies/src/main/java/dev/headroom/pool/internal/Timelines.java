package dev.headroom.pool.internal;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The one {@link Timeline} of each stream that a runtime has met. */
public final class Timelines {
  private static final System.Logger LOG = System.getLogger(Timelines.class.getName());

  private final Device device;
  private final Map<DeviceStream, Timeline> byStream = new ConcurrentHashMap<>();

  public Timelines(Device device) {
    this.device = device;
  }

  /** Returns a stream's timeline, refusing a stream that is closed or of another device. */
  public Timeline of(DeviceStream stream) {
    if (stream.isClosed()) {
      throw new IllegalStateException("The stream is closed");
    }
    Timeline known = byStream.get(stream);
    return known != null ? known : add(stream);
  }

  private Timeline add(DeviceStream stream) {
    if (!device.equals(stream.device())) {
      throw new IllegalArgumentException(
          "The stream belongs to another device; make it with headroom.device().newStream()");
    }
    // A program that makes a stream for each request must not pile up their events.
    for (Timeline timeline : List.copyOf(byStream.values())) {
      if (timeline.stream().isClosed()) {
        timeline.finish();
        byStream.remove(timeline.stream());
      }
    }
    return byStream.computeIfAbsent(stream, Timeline::new);
  }

  /** Waits for all that the streams hold now. */
  public void synchronize() {
    byStream.values().stream().map(Timeline::mark).toList().forEach(Fence::block);
  }

  /** Waits until no stream can still touch the runtime's memory, and releases all events. */
  public void drain() {
    for (Timeline timeline : byStream.values()) {
      try {
        timeline.mark().block();
      } catch (DeviceException e) {
        // Failed work has ended too, and closing must still free everything.
        LOG.log(System.Logger.Level.DEBUG, "A stream had failed before closing", e);
      }
      timeline.finish();
    }
    byStream.clear();
  }
}
