package dev.headroom.store.table;

import dev.headroom.api.DeviceException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Span;
import dev.headroom.store.DiscardedException;
import org.jspecify.annotations.Nullable;

/** A run of a tensor's bytes that are all in the same places. {@link Table} has its diagram. */
public final class Block {
  Body body;
  final long start;
  long end;

  @Nullable Frame frame;
  @Nullable Page page;

  /** Its place in its page's list. */
  int pageSlot;

  boolean isBacked;
  @Nullable Load load;
  @Nullable Loss loss;

  /** The stream whose lease last wrote it, and the point after that lease. */
  @Nullable Timeline writer;

  long writtenAt;

  /** The transfer that brings it into its frame. */
  Fence arrival = Fence.NONE;

  /** Where a block's value is. */
  public enum State {
    /** Only in each owner's source, or it is zeros. */
    BACKED,
    /** In a page, on the host or on disk. */
    STORED,
    /** Backed or stored, and a worker is bringing it to a frame. */
    LOADING,
    /** In a frame, and backed or stored too. */
    CLEAN,
    /** In a frame alone. */
    DIRTY,
    /** Nowhere, until it is written again. */
    LOST
  }

  /** Why a value is gone: with no cause, because it was discardable. */
  record Loss(@Nullable DeviceException cause) {}

  Block(Body body, long start, long end) {
    this.body = body;
    this.start = start;
    this.end = end;
  }

  public State state() {
    if (frame != null) {
      return isDirty() ? State.DIRTY : State.CLEAN;
    }
    if (load != null) {
      return State.LOADING;
    }
    if (page != null) {
      return State.STORED;
    }
    return isBacked ? State.BACKED : State.LOST;
  }

  public boolean isDirty() {
    return frame != null && page == null && !isBacked;
  }

  /** Whether it is dirty, and nothing about it is left to wait for or to fail. */
  boolean isPlainlyDirty() {
    return isDirty()
        && origin() == Fence.NONE
        && arrival.isKnownPassed()
        && arrival.failure() == null;
  }

  /** Whether each owner's source, or zeros for one with none, gives the same bytes. */
  public boolean isBacked() {
    return isBacked;
  }

  public Body body() {
    return body;
  }

  public long start() {
    return start;
  }

  public long end() {
    return end;
  }

  public long length() {
    return end - start;
  }

  public Span span() {
    return new Span(start, end);
  }

  public @Nullable Frame frame() {
    return frame;
  }

  public @Nullable Page page() {
    return page;
  }

  public @Nullable Load load() {
    return load;
  }

  public @Nullable Timeline writer() {
    return writer;
  }

  /** The work that computes its value. Every copy is only as good as that turns out. */
  public Fence origin() {
    return writer == null || writer.isKnownReached(writtenAt)
        ? Fence.NONE
        : Fence.at(writer, writtenAt);
  }

  public Fence arrival() {
    return arrival;
  }

  /** All the work on which the copy that the host would read depends. */
  public Fence work() {
    return origin().and(page != null ? page.written : isDirty() ? arrival : Fence.NONE);
  }

  /** Makes a stream wait for its value in its frame, and fail if that never comes. */
  public void feed(Timeline reader) {
    if (writer != null) {
      writer.holdUntil(writtenAt, reader);
    }
    arrival.feed(reader);
  }

  /** Whether its value is known to be gone, or never to have been computed. */
  public boolean isLost() {
    return loss != null || kernelFailure() != null;
  }

  public boolean isDiscarded() {
    return loss != null && loss.cause == null;
  }

  @Nullable DeviceException kernelFailure() {
    return writer == null ? null : writer.failureAt(writtenAt);
  }

  /** The failure that lost it, if one did. */
  public @Nullable DeviceException lossCause() {
    return loss != null ? loss.cause : kernelFailure();
  }

  /** Refuses to go on if it {@linkplain #isLost is lost}. */
  public void requireValue(String tensor) {
    DeviceException cause = lossCause();
    if (cause != null) {
      throw new DeviceException(
          "%s '%s' was lost%s when work on the device failed (%s); write it again"
              .formatted(kind(), tensor, where(), cause.getMessage()),
          cause);
    }
    if (loss != null) {
      throw new DiscardedException(
          "%s '%s' was discarded%s; write it again".formatted(kind(), tensor, where()));
    }
  }

  private String kind() {
    return body.isFixed ? "Region" : "Tensor";
  }

  private String where() {
    Entry owner = body.owner();
    if (owner != null && owner.box != null) {
      return " at " + owner.description.describe(owner.box);
    }
    return length() == body.byteSize() || body.isFixed
        ? ""
        : " at bytes %d to %d".formatted(start, end);
  }
}
