package dev.headroom.store.table;

import dev.headroom.order.Fence;
import dev.headroom.space.Box;
import dev.headroom.space.Slot;
import dev.headroom.space.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A range of a tensor off the device: on the host, on disk, or both. Blocks share it by count, and
 * its bytes never change under them, so a worker that has pinned it reads it without the lock.
 */
public final class Page {
  final List<Block> blocks = new ArrayList<>(1);

  /** The body that its counters and reports name. */
  Body body;

  Span span;
  @Nullable Encoding encoding;
  @Nullable Extent host;
  @Nullable Spilled disk;
  Fence written = Fence.NONE;
  int unbackedBlocks;
  int pins;

  // Its place among the host's pages of its kind, oldest first.
  @Nullable Page older;
  @Nullable Page younger;

  private Fence read = Fence.NONE;
  private boolean awaitsEncoding;

  /** Where some bytes lie in the spill file, from an offset in the first place. */
  public record Spilled(List<Slot> places, int offset, long length, int checksum) {}

  Page(Body body, Span span) {
    this.body = body;
    this.span = span;
  }

  public Body body() {
    return body;
  }

  public Span span() {
    return span;
  }

  /** What encoded both of its copies, or null if they are plain. */
  public @Nullable Encoding encoding() {
    return encoding;
  }

  public @Nullable Extent host() {
    return host;
  }

  public @Nullable Spilled disk() {
    return disk;
  }

  /** The download that fills its host copy. */
  public Fence written() {
    return written;
  }

  /** The uploads that read its host copy. */
  public Fence read() {
    return read;
  }

  public void setRead(Fence uploads) {
    read = uploads;
  }

  public boolean isPinned() {
    return pins > 0;
  }

  /** Whether one worker or lease alone has pinned it. */
  public boolean isPinnedOnce() {
    return pins == 1;
  }

  /** Whether no block needs it any more. */
  public boolean isDead() {
    return blocks.isEmpty();
  }

  /** Whether it is all of one block, and no other's. */
  public boolean isOnlyFor(Block block) {
    return blocks.size() == 1 && span.length() == block.length();
  }

  public boolean isPlainOnHost() {
    return host != null && encoding == null;
  }

  /** Whether a transfer can use it as it is. */
  public boolean isTransferable() {
    return encoding == null && host != null && host.slab().isPinned();
  }

  /** Whether dropping its host copy loses nothing. */
  public boolean isDroppable() {
    return disk != null || unbackedBlocks == 0;
  }

  /** Whether a worker is about to encode it. */
  public boolean awaitsEncoding() {
    return awaitsEncoding;
  }

  public void setAwaitsEncoding(boolean awaits) {
    awaitsEncoding = awaits;
  }

  /** Where in its slab's segment the bytes of a root or a tile are, for a plain page. */
  public Box.Layout layoutFor(Entry entry) {
    return new Box.Layout(entry.box, hostOffset(0) - Objects.requireNonNull(host).slab().base());
  }

  /**
   * Whether its bytes may be changed where they are, by whoever pins it and may change a body's.
   */
  public boolean isAmendableFor(Body changing) {
    return pins == 0
        && isPlainOnHost()
        && !awaitsEncoding
        && written.failure() == null
        && blocks.stream().allMatch(block -> block.body == changing);
  }

  /** The offset in its slab of a position of the tensor, for a plain page. */
  public long hostOffset(long position) {
    return Objects.requireNonNull(host).slot().offset() + position - span.start();
  }
}
