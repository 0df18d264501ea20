package dev.headroom.store.move;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Encoding;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Marks;
import dev.headroom.store.table.Owner;
import dev.headroom.telemetry.internal.Efforts;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.internal.Subject;
import dev.headroom.telemetry.log.LogEvent;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** Counts what the store does, and tells the event log and Flight Recorder if they listen. */
public final class Journal {
  private final Recorder recorder;
  private final boolean isOn;
  private final Counters device = new Counters();
  private final Counters host = new Counters();
  private final Counters disk = new Counters();
  private long bytesToDevice;
  private long bytesFromDevice;
  private long prefetchesUsed;
  private long prefetchesWasted;
  private long duplicatesFound;
  private long hostBytes;
  private long diskBytes;

  /** One tier's running figures. */
  public static final class Counters {
    private long hits;
    private long misses;
    private long evictions;
    private long stallNanos;

    public long hits() {
      return hits;
    }

    public long misses() {
      return misses;
    }

    public long evictions() {
      return evictions;
    }

    public long stallNanos() {
      return stallNanos;
    }
  }

  Journal(Recorder recorder) {
    this.recorder = recorder;
    isOn = recorder.isLogging();
  }

  public Counters of(Tier tier) {
    return switch (tier) {
      case DEVICE -> device;
      case HOST -> host;
      case DISK -> disk;
    };
  }

  public long bytesToDevice() {
    return bytesToDevice;
  }

  public long bytesFromDevice() {
    return bytesFromDevice;
  }

  public long prefetchesUsed() {
    return prefetchesUsed;
  }

  public long prefetchesWasted() {
    return prefetchesWasted;
  }

  public long duplicatesFound() {
    return duplicatesFound;
  }

  public boolean isLogging() {
    return isOn;
  }

  /** Where a request starts, for a refusal that tells what was tried for it. */
  public Efforts efforts() {
    return recorder.efforts;
  }

  public void tried(OutOfBudgetException.Step step, long bytes) {
    recorder.efforts.tried(step, bytes);
  }

  public void created(Entry entry) {
    if (isOn) {
      Encoding encoding = entry.body().encoding();
      recorder.log(
          new LogEvent.TensorCreated(
              recorder.now(),
              entry.subject().tensorId(),
              entry.subject().scopeId(),
              entry.name(),
              entry.body().isFixed()
                  ? "region"
                  : entry.description().type() + " " + entry.description().shape(),
              entry.mostBytes(),
              entry.source() != null,
              encoding == null ? "none" : encoding.codec().name()));
    }
  }

  /** The log knows ranges only, so there a tile is a tensor of its own, with a source. */
  Subject tileOpened(Entry root, Box box) {
    Subject of = root.subject();
    if (!isOn) {
      return of;
    }
    Subject tile = new Subject(of.scopeId(), of.scope(), recorder.newId(), of.tensor());
    recorder.log(
        new LogEvent.TensorCreated(
            recorder.now(),
            tile.tensorId(),
            of.scopeId(),
            root.name() + " " + root.description().describe(box),
            root.description().type() + " block",
            box.byteSize(),
            true,
            "none"));
    return tile;
  }

  public void marked(Entry entry) {
    if (isOn) {
      Marks marks = entry.body().marks();
      recorder.log(
          new LogEvent.TensorMarked(
              recorder.now(),
              entry.subject().tensorId(),
              marks.keepResident(),
              marks.priority(),
              marks.discardable()));
    }
  }

  /** Notes that an entry now shares a twin's bytes, or with null, has its own again. */
  void shared(Entry entry, @Nullable Body twin) {
    duplicatesFound += twin == null ? 0 : 1;
    if (isOn) {
      long other = twin == null ? LogEvent.NONE : twin.subject().tensorId();
      recorder.log(new LogEvent.TensorShared(recorder.now(), entry.subject().tensorId(), other));
    }
  }

  public void closed(Entry entry) {
    if (isOn) {
      recorder.log(new LogEvent.TensorClosed(recorder.now(), entry.subject().tensorId()));
    }
  }

  public void limited(Owner owner) {
    if (isOn) {
      recorder.log(new LogEvent.ScopeLimited(recorder.now(), owner.id(), owner.deviceLimit()));
    }
  }

  /** Logs an event of the current time. The caller has asked {@link #isLogging()}. */
  public void log(LongFunction<LogEvent> at) {
    recorder.log(at.apply(recorder.now()));
  }

  /** Counts the tensors that a device lease found there, and those that it did not. */
  public void leased(int hits, int misses) {
    device.hits += hits;
    device.misses += misses;
  }

  public void prefetched(Frame frame, LogEvent.Outcome outcome) {
    prefetchesUsed += outcome == LogEvent.Outcome.USED ? 1 : 0;
    prefetchesWasted += outcome == LogEvent.Outcome.WASTED ? 1 : 0;
    if (isOn) {
      LogEvent.Range range =
          frame.body().subject().range(frame.span().start(), frame.span().length());
      recorder.log(new LogEvent.Prefetched(recorder.now(), range, outcome));
    }
  }

  /** Counts pieces of a body that were looked for off the device, as hits and misses. */
  public void found(Body body, LogEvent.Place place, int pieces) {
    host.hits += place == LogEvent.Place.HOST ? pieces : 0;
    host.misses += place == LogEvent.Place.HOST ? 0 : pieces;
    disk.hits += place == LogEvent.Place.DISK ? pieces : 0;
    disk.misses += place == LogEvent.Place.SOURCE ? pieces : 0;
    if (isOn) {
      recorder.log(new LogEvent.Found(recorder.now(), body.subject().tensorId(), place, pieces));
    }
  }

  void evicted(Tier tier, Body body, Span span) {
    of(tier).evictions++;
    recorder.evicted(tier, body.subject(), span.start(), span.length());
  }

  /** Counts an upload or a download that was enqueued, and returns its id. */
  long transferred(LogEvent.Route route, Body body, Span span) {
    bytesToDevice += route == LogEvent.Route.UPLOAD ? span.length() : 0;
    bytesFromDevice += route == LogEvent.Route.DOWNLOAD ? span.length() : 0;
    return recorder.transferred(route, body.subject(), span.start(), span.length());
  }

  /** The log's time. It needs no lock. */
  long now() {
    return recorder.now();
  }

  /** Notes a read or write that began at a {@link #now()}, and has just ended. It needs no lock. */
  void finishedIo(LogEvent.Route route, Subject subject, long start, long bytes, long began) {
    recorder.finishedIo(route, subject, start, bytes, began);
  }

  /** Counts that the current thread was blocked from a {@link System#nanoTime()} until now. */
  public void stalled(Tier tier, long since) {
    long nanos = System.nanoTime() - since;
    of(tier).stallNanos += nanos;
    recorder.waited(
        switch (tier) {
          case DEVICE -> LogEvent.Cause.LEASES;
          case HOST -> LogEvent.Cause.HOST_ROOM;
          case DISK -> LogEvent.Cause.LOADING;
        },
        nanos);
  }

  /** Notes what the lower tiers hold, where that has changed. */
  void stored(long onHost, long onDisk) {
    if (isOn && onHost != hostBytes) {
      hostBytes = onHost;
      recorder.log(new LogEvent.Used(recorder.now(), Tier.HOST, onHost));
    }
    if (isOn && onDisk != diskBytes) {
      diskBytes = onDisk;
      recorder.log(new LogEvent.Used(recorder.now(), Tier.DISK, onDisk));
    }
  }
}
