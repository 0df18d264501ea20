package dev.headroom.pool.internal;

import dev.headroom.api.Tier;
import dev.headroom.order.Timeline;
import dev.headroom.telemetry.internal.Origin;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.internal.Subject;
import dev.headroom.telemetry.log.LogEvent;
import org.jspecify.annotations.Nullable;

/**
 * Passes what happens to the pool's offsets on to the event log and the debug mode. It is called
 * under the lock that guards those offsets, so both see their reuse in its true order.
 */
final class Tap {
  final Recorder recorder;
  final @Nullable Inspector inspector;

  /** Guarded by this monitor, so that the log has its values in order. */
  private long liveBytes;

  Tap(Recorder recorder, @Nullable Inspector inspector) {
    this.recorder = recorder;
    this.inspector = inspector;
  }

  /** Whether it must be told of each block. */
  boolean followsBlocks() {
    return recorder.isLogging() || recorder.leaks.keepsAllStacks();
  }

  /** Makes the handle of a span that has just become a buffer. */
  PooledBuffer open(Account account, Span span, long byteSize) {
    PooledBuffer buffer =
        inspector == null
            ? new PooledBuffer(account, span, span.generation, byteSize)
            : new InspectedBuffer(account, span, byteSize, inspector);
    Origin origin = recorder.leaks.sampleBuffer();
    Maker.note(buffer, recorder.leaks, origin);
    if (followsBlocks()) {
      allocated(
          span, account.timeline.id(), new Tenant(account.owner.subject, 0, byteSize, origin));
    } else if (origin == null) {
      account.lane.isTapped = false;
    }
    return buffer;
  }

  void allocated(Span span, long stream, Tenant tenant) {
    logAllocation(span.offset, span.size, stream, tenant);
    // A library cuts a region up itself, so that has no room for guards.
    if (inspector != null && !span.segment.isFixed) {
      inspector.allocated(span, tenant);
    }
  }

  void freed(Span span) {
    logFree(span.offset, span.size);
    if (inspector != null && !span.segment.isFixed) {
      inspector.freed(span);
    }
  }

  /** Called before anything but a new block writes to free offsets, or their memory goes. */
  void reusing(long offset, long size) {
    if (inspector != null) {
      inspector.reusing(offset, size);
    }
  }

  /** Called once the copy is enqueued. */
  void moved(long from, Span to) {
    if (recorder.isLogging()) {
      recorder.log(new LogEvent.Moved(recorder.now(), from, to.offset, to.size));
    }
    if (inspector != null) {
      inspector.moved(from, to);
    }
  }

  void fetched(long offset, long size) {
    if (recorder.isLogging()) {
      recorder.log(new LogEvent.Fetched(recorder.now(), offset, size));
    }
  }

  void returned(long offset, long size) {
    if (recorder.isLogging()) {
      recorder.log(new LogEvent.Returned(recorder.now(), offset, size));
    }
  }

  void checkAll() {
    if (inspector == null) {
      throw new IllegalStateException(
          "The debug mode is off; turn it on with debugMemory(true) or -Dheadroom.debugMemory=true");
    }
    inspector.checkAll();
    inspector.throwFindings();
  }

  /** Throws what the debug mode has found, if it is on. */
  void throwFindings() {
    if (inspector != null) {
      inspector.throwFindings();
    }
  }

  void close() {
    if (inspector != null) {
      inspector.close();
    }
  }

  /** Unified memory is an allocation of its own, with one block. */
  void unifiedAllocated(long offset, long size, Timeline user, Subject scope, long byteSize) {
    fetched(offset, size);
    logAllocation(offset, size, user.id(), new Tenant(scope, 0, byteSize, null));
  }

  void unifiedFreed(long offset, long size) {
    logFree(offset, size);
    returned(offset, size);
  }

  private void logAllocation(long offset, long size, long stream, Tenant tenant) {
    if (recorder.isLogging()) {
      Subject subject = tenant.subject();
      LogEvent.Range range = subject.range(tenant.start(), tenant.byteSize());
      log(
          new LogEvent.Allocated(recorder.now(), offset, size, stream, subject.scopeId(), range),
          size);
    }
  }

  private void logFree(long offset, long size) {
    if (recorder.isLogging()) {
      log(new LogEvent.Freed(recorder.now(), offset, size), -size);
    }
  }

  private synchronized void log(LogEvent event, long change) {
    liveBytes += change;
    recorder.log(event);
    recorder.log(new LogEvent.Used(event.time(), Tier.DEVICE, liveBytes));
  }
}
