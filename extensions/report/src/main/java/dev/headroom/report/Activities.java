package dev.headroom.report;

import dev.headroom.report.Activity.Kind;
import dev.headroom.report.Owners.Owner;
import dev.headroom.telemetry.log.LogEvent;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Joins leases and transfers with the later events that tell when they ran. */
final class Activities {
  private static final Comparator<LogEvent.Use> BY_SIZE =
      Comparator.comparingLong(use -> use.range().byteSize());

  /** A kernel is known by its result. */
  private static final Comparator<LogEvent.Use> RESULT =
      Comparator.comparing((LogEvent.Use use) -> use.access() != LogEvent.Access.READ)
          .thenComparing(BY_SIZE);

  /** Work whose times never come, as in a log with gaps, is forgotten after so much more. */
  private static final int MOST_PENDING = 100_000;

  private record Pending(Kind kind, long time, @Nullable Owner owner, long bytes) {}

  private final Owners owners;
  private final Consumer<Activity> listener;
  private final SequencedMap<Long, Pending> pending = new LinkedHashMap<>();

  Activities(Owners owners, Consumer<Activity> listener) {
    this.owners = owners;
    this.listener = listener;
  }

  void add(LogEvent event) {
    switch (event) {
      case LogEvent.Leased e -> pending.put(e.lease(), of(e));
      case LogEvent.Transferred e ->
          pending.put(
              e.transfer(),
              new Pending(kindOf(e.route()), e.time(), owners.of(e.range()), e.range().byteSize()));
      case LogEvent.Released e -> released(e);
      case LogEvent.Ran e -> ran(e);
      case LogEvent.Waited e -> {
        long start = Math.max(0, e.time() - e.nanos());
        listener.accept(new Activity(kindOf(e.cause()), e.thread(), start, e.time(), null, 0));
      }
      default -> {}
    }
    if (pending.size() > MOST_PENDING) {
      pending.pollFirstEntry();
    }
  }

  private Pending of(LogEvent.Leased lease) {
    return new Pending(
        lease.stream() == LogEvent.NONE ? Kind.HOST_LEASE : Kind.COMPUTE,
        lease.time(),
        lease.uses().stream().max(RESULT).map(use -> owners.of(use.range())).orElse(null),
        Script.bytesOf(lease));
  }

  private void released(LogEvent.Released event) {
    Pending work = pending.get(event.lease());
    if (work != null && work.kind == Kind.HOST_LEASE) {
      pending.remove(event.lease());
      tell(work.kind, 0, work.time, event.time(), work);
    }
  }

  private void ran(LogEvent.Ran event) {
    Pending work = pending.remove(event.work());
    if (work == null) {
      return;
    }
    boolean computes = work.kind == Kind.COMPUTE;
    if (computes && event.ready() < event.start()) {
      tell(Kind.STALL, event.stream(), event.ready(), event.start(), work);
    }
    tell(work.kind, computes ? event.stream() : 0, event.start(), event.end(), work);
  }

  private void tell(Kind kind, long actor, long start, long end, Pending work) {
    long bytes = kind == Kind.STALL ? 0 : work.bytes;
    listener.accept(new Activity(kind, actor, start, Math.max(start, end), work.owner, bytes));
  }

  private static Kind kindOf(LogEvent.Route route) {
    return switch (route) {
      case UPLOAD -> Kind.UPLOAD;
      case DOWNLOAD -> Kind.DOWNLOAD;
      case DISK_WRITE -> Kind.DISK_WRITE;
      case DISK_READ -> Kind.DISK_READ;
      case SOURCE_READ -> Kind.SOURCE_READ;
    };
  }

  private static Kind kindOf(LogEvent.Cause cause) {
    return switch (cause) {
      case LEASES -> Kind.LEASE_WAIT;
      case HOST_ROOM -> Kind.HOST_WAIT;
      case LOADING -> Kind.LOAD_WAIT;
      case DEVICE -> Kind.DEVICE_WAIT;
    };
  }
}
