package dev.headroom.telemetry.internal;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Tier;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Where one runtime tells what it does, for the event log and Flight Recorder. Any thread may call
 * it under any lock: its own are leaves, and it never throws.
 */
public final class Recorder {
  private static final System.Logger LOG = DeferredLog.of(Recorder.class);

  /** A lease that is being acquired. */
  public interface Acquiring {
    void granted(Object description, long byteSize, int missCount);
  }

  public final Leaks leaks;
  public final Efforts efforts = new Efforts(this);
  final StreamClock clock = new StreamClock();

  private final String device;
  private final @Nullable EventLogWriter log;
  private final boolean debugsMemory;
  private final long origin = System.nanoTime();
  private final AtomicLong ids = new AtomicLong();

  /** Takes over the log, if there is one. */
  public Recorder(
      String device, @Nullable EventLogWriter log, AllocationStacks stacks, boolean debugsMemory) {
    this.device = device;
    this.log = log;
    this.debugsMemory = debugsMemory;
    leaks = new Leaks(this, stacks, debugsMemory);
  }

  /** One that holds nothing, and so needs no closing. */
  public static Recorder idle() {
    return new Recorder("", null, AllocationStacks.NONE, false);
  }

  /** How often a device's streams have to be polled for their times; 0 if they tell. */
  public static long timingNanos(Device device) {
    try (DeviceStream stream = device.newStream()) {
      return stream.timestamp(_ -> {}) ? 0 : StreamClock.POLL_NANOS;
    }
  }

  public boolean isLogging() {
    return log != null;
  }

  public boolean debugsMemory() {
    return debugsMemory;
  }

  /** Whether anything wants to hear of each lease. */
  public boolean followsLeases() {
    return log != null || debugsMemory || Flight.isStarted();
  }

  public long newId() {
    return ids.incrementAndGet();
  }

  /** The log's time; 0 without a log, to spare reading the clock. */
  public long now() {
    return log == null ? 0 : timeOf(System.nanoTime());
  }

  long timeOf(long nanoTime) {
    return Math.max(0, nanoTime - origin);
  }

  /** For events that only the log takes. A caller on a hot path asks {@link #isLogging()} first. */
  public void log(LogEvent event) {
    if (log != null) {
      log.write(event);
    }
  }

  /** Returns what stands for the scope's buffers. */
  public Subject scopeOpened(String name) {
    Subject scope = new Subject(newId(), name, LogEvent.NONE, null);
    if (log != null) {
      log.write(new LogEvent.ScopeOpened(now(), scope.scopeId(), name));
    }
    return scope;
  }

  public void scopeClosed(Subject scope) {
    if (log != null) {
      log.write(new LogEvent.ScopeClosed(now(), scope.scopeId()));
    }
  }

  public void budgetSet(Tier tier, long bytes) {
    if (log != null) {
      log.write(new LogEvent.BudgetSet(now(), tier, bytes));
    }
  }

  public void reserved(Tier tier, long bytes) {
    if (log != null) {
      log.write(new LogEvent.Reserved(now(), tier, bytes));
    }
    if (Flight.isStarted()) {
      FlightEvents.reserved(device, tier, bytes);
    }
  }

  /** Null unless Flight Recorder wants to know how long it takes. */
  public @Nullable Acquiring acquiring() {
    return Flight.isStarted() ? FlightEvents.acquiring(device) : null;
  }

  /** Returns the transfer's id. */
  public long transferred(LogEvent.Route route, Subject subject, long start, long byteSize) {
    if (Flight.isStarted()) {
      FlightEvents.transferred(device, route, subject, byteSize);
    }
    if (log == null) {
      return LogEvent.NONE;
    }
    long id = newId();
    log.write(new LogEvent.Transferred(now(), id, route, subject.range(start, byteSize)));
    return id;
  }

  /** Notes a read or write that began at a {@link #now()}, and has just ended. */
  public void finishedIo(
      LogEvent.Route route, Subject subject, long start, long bytes, long began) {
    long ended = now();
    long id = transferred(route, subject, start, bytes);
    if (log != null) {
      log.write(new LogEvent.Ran(ended, id, LogEvent.NONE, began, began, ended));
    }
  }

  public void evicted(Tier tier, Subject subject, long start, long byteSize) {
    if (log != null) {
      log.write(new LogEvent.Evicted(now(), tier, subject.range(start, byteSize)));
    }
    if (Flight.isStarted()) {
      FlightEvents.evicted(device, tier, subject, byteSize);
    }
  }

  public void waited(LogEvent.Cause cause, long nanos) {
    if (log != null) {
      log.write(new LogEvent.Waited(now(), nanos, cause, Thread.currentThread().threadId()));
    }
    if (Flight.isStarted()) {
      FlightEvents.waited(device, cause, nanos);
    }
  }

  public void marked(String label) {
    if (log != null) {
      log.write(new LogEvent.Marked(now(), label));
    }
    if (Flight.isStarted()) {
      FlightEvents.marked(device, label);
    }
  }

  public void noticed(LogEvent.Trouble trouble, String text) {
    log(new LogEvent.Noticed(now(), trouble, text));
    if (Flight.isStarted()) {
      FlightEvents.noticed(device, trouble, text);
    }
  }

  public long droppedEvents() {
    return log == null ? 0 : log.droppedEvents();
  }

  /**
   * Ends its threads, once the streams have finished and while the device is still open.
   *
   * @param counters the log's last event; null if the runtime never opened
   */
  public void close(@Nullable Map<String, Long> counters) {
    try (log) {
      leaks.close();
      clock.close();
      if (counters != null) {
        LOG.log(System.Logger.Level.DEBUG, "Closed {0}: {1}", device, counters);
        log(new LogEvent.Closed(now(), counters));
      }
    }
  }
}
