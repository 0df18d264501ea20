package dev.headroom;

import dev.headroom.api.Device;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.nio.file.Path;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** What a runtime is to tell of itself. What the builder leaves open, system properties decide. */
final class DiagnosticSettings {
  private static final String STACKS_PROPERTY = "headroom.allocationStacks";

  @Nullable Path eventLog;
  @Nullable AllocationStacks stacks;
  boolean debugMemory = isSet("headroom.debugMemory");
  boolean jmx = isSet("headroom.jmx");

  /** A bare {@code -Dname} counts, since a debug mode that is silently off would mislead. */
  private static boolean isSet(String property) {
    String value = System.getProperty(property, "false");
    return switch (value.strip().toLowerCase(Locale.ROOT)) {
      case "", "true" -> true;
      case "false" -> false;
      default ->
          throw new IllegalArgumentException(
              "-D%s takes true or false, not '%s'".formatted(property, value));
    };
  }

  private static AllocationStacks stacksByProperty() {
    String value = System.getProperty(STACKS_PROPERTY, "sampled");
    try {
      return AllocationStacks.valueOf(value.strip().toUpperCase(Locale.ROOT));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "-D%s takes none, sampled or all, not '%s'".formatted(STACKS_PROPERTY, value), e);
    }
  }

  /**
   * Starts recording, and the log if there is one.
   *
   * @param position the runtime's place in its group
   */
  Recorder start(Device device, int position, long setAside, String eviction, String placement) {
    AllocationStacks kept = stacks != null ? stacks : stacksByProperty();
    String name = device.info().backend() + ":" + device.info().index();
    if (eventLog == null) {
      return new Recorder(name, null, kept, debugMemory);
    }
    LogEvent opened =
        new LogEvent.Opened(
            0,
            System.currentTimeMillis(),
            device.info().backend(),
            device.info().name(),
            device.info().totalBytes(),
            setAside,
            device.allocator().capabilities().subAllocation()
                ? device.allocator().capabilities().alignment()
                : 1,
            eviction,
            placement,
            Recorder.timingNanos(device));
    Path file =
        position == 0 ? eventLog : eventLog.resolveSibling(eventLog.getFileName() + "." + position);
    Recorder recorder = new Recorder(name, EventLogWriter.create(file), kept, debugMemory);
    recorder.log(opened);
    return recorder;
  }
}
