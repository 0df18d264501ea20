package dev.headroom.store.table;

import dev.headroom.order.Fence;
import dev.headroom.space.Slot;
import dev.headroom.space.Space;
import dev.headroom.space.Span;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The books of the device tier: which frames lie where in the arenas that the pool has lent. */
public final class Frames {
  private static final int LEAST_BACKLOG = 64;

  private final Space space = new Space(true);
  private final Space fixedSpace = new Space(true);
  private final Geometry geometry;
  private final Listener listener;
  private final List<Frame> changed = new ArrayList<>();

  private int backlogKept;
  private long touches;
  private long now;
  private long traffic;
  private long count;
  private long bodies;
  private long residentBytes;
  private long pinnedBytes;
  private long keptBytes;

  /**
   * How a device's memory may be cut.
   *
   * @param unit what offsets and sizes are multiples of
   * @param guard the bytes before and after each frame that the debug mode watches
   * @param canSlice false if each frame needs an allocation of its own
   */
  public record Geometry(long unit, long guard, boolean canSlice) {
    /** The size of the slot for so many bytes. */
    public long slotBytes(long byteSize) {
      return Span.alignUp(byteSize + 2 * guard, unit);
    }

    /** Whether a frame can give up a part of its memory, or have room to grow. */
    public boolean isElastic() {
      return canSlice && guard == 0;
    }
  }

  /** Hears of device memory that gets or loses a tenant. */
  public interface Listener {
    void placed(Frame frame);

    /** Its memory is still its own. If it is only being cut, its parts are placed next. */
    void leaving(Frame frame, boolean forGood);

    /** Its range has changed, within the same memory. */
    default void reshaped(Frame frame) {}
  }

  Frames(Geometry geometry, Listener listener) {
    this.geometry = geometry;
    this.listener = listener;
  }

  public Space space() {
    return space;
  }

  /** The memory at regions' addresses. What is free there serves others only through the pool. */
  public Space fixedSpace() {
    return fixedSpace;
  }

  private Space spaceOf(Body body) {
    return body.isFixed ? fixedSpace : space;
  }

  public Geometry geometry() {
    return geometry;
  }

  /** The number of device leases granted so far, which is the store's clock. */
  public long now() {
    return now;
  }

  public void tick() {
    now++;
  }

  /** The bytes placed so far: under pressure, a clock that runs at the link's pace. */
  public long traffic() {
    return traffic;
  }

  public long count() {
    return count;
  }

  /** The bodies that have a frame. */
  public long bodies() {
    return bodies;
  }

  public long residentBytes() {
    return residentBytes;
  }

  /** What leases and loads hold, apart from frames that are kept. */
  public long pinnedBytes() {
    return pinnedBytes;
  }

  public long keptBytes() {
    return keptBytes;
  }

  public boolean hasMovable() {
    return residentBytes > keptBytes + pinnedBytes;
  }

  /** A copy of the list of all frames. */
  public List<Frame> all() {
    List<Frame> frames = new ArrayList<>();
    for (Space one : List.of(space, fixedSpace)) {
      for (Slot slot : one.slots()) {
        if (slot.tenant() instanceof Frame frame) {
          frames.add(frame);
        }
      }
    }
    return frames;
  }

  /** A frame whose memory can be a lease's for a span, whether or not it holds the bytes yet. */
  public @Nullable Frame serving(Body body, Span span) {
    if (serves(body.home, span)) {
      return body.home;
    }
    Frame newest = body.firstFrame;
    if (newest == null || (newest.heldBytes == 0 && serves(newest, span))) {
      return newest;
    }
    Frame frame = frameOf(body.blockAt(span.start()));
    if (!serves(frame, span)) {
      // A frame that has room to grow ends in bytes that it does not hold yet.
      frame = span.start() == 0 ? null : frameOf(body.blockAt(span.start() - 1));
    }
    return serves(frame, span) ? frame : null;
  }

  private static @Nullable Frame frameOf(Block block) {
    return block.load != null ? block.load.frame() : block.frame;
  }

  /** Whether a lease on a span can have a frame's memory, or a slice of it. */
  public boolean serves(@Nullable Frame frame, Span span) {
    return frame != null
        && !frame.isRetired
        && (frame.isExactly(span)
            || (geometry.canSlice
                && frame.span.contains(span)
                && (span.start() - frame.span.start()) % geometry.unit == 0));
  }

  /** Makes an empty frame in free memory. It is pinned, since an empty one that is not is freed. */
  public Frame place(Entry entry, Span span, Slot free, long offset) {
    return place(entry, span, free, offset, geometry.slotBytes(span.length()));
  }

  /** The same, in a slot that may have room to spare. */
  public Frame place(Entry entry, Span span, Slot free, long offset, long size) {
    Slot slot = spaceOf(entry.body).take(free, offset, size);
    Body body = entry.body;
    Frame frame = new Frame(body, entry.owner, slot, span, entry.item(span));
    frame.pins = 1;
    frame.usedAt = now;
    // A view that cannot lie in the tensor's home borrows its bytes, and may go again.
    frame.isKept = body.marks.keepResident() && body.home == null;
    if (frame.isKept && span.length() == body.byteSize()) {
      body.home = frame;
    }
    traffic += span.length();
    frame.setBusyUntil(traffic);
    enlist(frame);
    return frame;
  }

  public void pin(Frame frame) {
    if (frame.pins++ == 0 && !frame.isKept) {
      pinnedBytes += frame.span.length();
      frame.owner.pinnedBytes += frame.span.length();
    }
  }

  /** Lets go of a frame, which then gives up the memory that holds nothing. */
  public void unpin(Frame frame) {
    if (--frame.pins == 0) {
      if (!frame.isKept) {
        pinnedBytes -= frame.span.length();
        frame.owner.pinnedBytes -= frame.span.length();
      }
      List<Body.Echo> echoes = frame.body.echoes;
      if (echoes != null && echoes.removeIf(echo -> echo.frame() == frame) && echoes.isEmpty()) {
        frame.body.echoes = null;
      }
      if (frame.heldBytes == 0 || frame.holes != null) {
        shed(frame);
      }
    }
  }

  /** Notes that a lease has a frame, as some range of some tensor. */
  public void noteLease(Frame frame, Item as) {
    frame.item = as;
    frame.isPrefetched = false;
    frame.setAwaitedUntil(0);
    frame.setBusyUntil(traffic);
    touch(frame);
  }

  public void notePrefetch(Frame frame) {
    frame.isPrefetched = true;
  }

  /** Makes a frame the latest in the order of use. */
  public void touch(Frame frame) {
    frame.setDue(-1);
    frame.usedAt = now;
    noteChange(frame);
  }

  void noteChange(Frame frame) {
    if (frame.touch == 0) {
      changed.add(frame);
    }
    frame.touch = ++touches;
  }

  /** The frames that came, were used or went since the last call, in that order. */
  public List<Frame> takeChanged() {

    List<Frame> taken = new ArrayList<>(changed);
    changed.clear();
    backlogKept = 0;
    taken.sort((one, other) -> Long.compare(one.touch, other.touch));
    for (Frame frame : taken) {
      frame.touch = 0;
      frame.isRanked = !frame.isGone;
    }
    return taken;
  }

  /** Notes the copy that brings an unpinned frame's contents to its next place. */
  public void noteCopy(Frame frame, Fence copied) {
    frame.blocks().forEach(block -> block.arrival = block.arrival.and(copied));
    frame.readiness = null;
  }

  /** Gives such a frame that place, which is a slot of its size. */
  public void move(Frame frame, Slot to) {
    Fence uses = frame.lastUse();
    space.free(frame.slot, uses, ownerOfData(frame));
    frame.slot = to;
    to.setTenant(frame);
    frame.resetUses(uses.and(to.earlierUse()));
  }

  /** The same, for a place that starts with a shorter slot just before its own. */
  public void slide(Frame frame, Slot gap) {
    long offset = gap.offset();
    long size = frame.slot.size();
    Fence uses = frame.lastUse().and(gap.earlierUse());
    space.free(gap, uses, ownerOfData(frame));
    space.free(frame.slot, uses, ownerOfData(frame));
    frame.slot = space.take(Objects.requireNonNull(space.at(offset)), offset, size);
    frame.slot.setTenant(frame);
    frame.resetUses(uses);
  }

  /** Frees a kept frame that holds nothing, unless it is pinned. */
  public void releaseIfEmpty(Frame frame) {
    if (frame.heldBytes == 0 && frame.pins == 0 && !frame.isGone) {
      release(frame);
    }
  }

  void setMarks(Body body, Marks marks) {
    boolean changesKeeping = marks.keepResident() != body.marks.keepResident();
    body.marks = marks;
    body.home = marks.keepResident() ? body.home : null;
    for (Frame frame : body.frames()) {
      if (changesKeeping && !frame.isRetired) {
        count(frame, -1);
        frame.isKept = marks.keepResident();
        count(frame, 1);
        body.home = frame.isKept && frame.span.length() == body.byteSize() ? frame : body.home;
      }
      noteChange(frame);
      shed(frame);
    }
  }

  /** A kept view that another has taken bytes from must make way, or such views would pile up. */
  void stopKeepingUnlessHome(Frame frame) {
    if (frame.isKept && frame != frame.body.home) {
      count(frame, -1);
      frame.isKept = false;
      count(frame, 1);
      noteChange(frame);
    }
  }

  /** Notes that a range of a frame holds no block any more. */
  void noteHole(Frame frame, Block left) {
    if (frame.heldBytes > 0
        && frame != frame.body.home
        && geometry.isElastic()
        && !frame.isFixed()) {
      Span hole = left.span();
      frame.holes = frame.holes != null ? frame.holes : new ArrayList<>();
      Span last = frame.holes.isEmpty() ? null : frame.holes.getLast();
      boolean continues = last != null && last.end() == hole.start();
      frame.holes.add(continues ? new Span(frame.holes.removeLast().start(), hole.end()) : hole);
    }
  }

  /** Frees what an unpinned frame does not need. */
  void shed(Frame frame) {
    if (frame.pins > 0 || frame.isGone) {
      return;
    }
    List<Span> holes = frame.holes;
    frame.holes = null;
    if (frame.heldBytes == 0 && frame != frame.body.home) {
      release(frame);
    } else if (holes != null && !frame.isKept) {
      holes.sort(Comparator.comparingLong(Span::start));
      Frame rest = frame;
      for (int i = 0; i < holes.size() && rest != null; i++) {
        rest = punch(rest, holes.get(i));
      }
    }
  }

  /** Frees the whole units of a hole, and returns the frame for what lies above it, if any. */
  private @Nullable Frame punch(Frame frame, Span hole) {
    Span span = frame.span;
    long from =
        span.start() + Span.alignUp(Math.max(0, hole.start() - span.start()), geometry.unit);
    long to = hole.end() >= span.end() ? span.end() : hole.end();
    to -= to == span.end() ? 0 : Math.floorMod(to - span.start(), geometry.unit);
    if (from >= to
        || frame.body.blocksIn(new Span(from, to)).stream().anyMatch(b -> b.frame == frame)) {
      return frame;
    }
    delist(frame, false);
    Slot first = frame.slot;
    Slot gap =
        from > span.start() ? space.split(first, first.offset() + from - span.start()) : first;
    Slot last = to < span.end() ? space.split(gap, gap.offset() + to - from) : null;
    Span below = new Span(span.start(), from);
    Span above = new Span(to, span.end());
    // The larger part stays this frame, so that few blocks have to be told.
    boolean keepsAbove = last != null && above.length() >= below.length();
    Slot otherSlot = keepsAbove ? (gap == first ? null : first) : last;
    frame.slot = keepsAbove ? Objects.requireNonNull(last) : first;
    frame.span = keepsAbove ? above : below;
    frame.readiness = null;
    Frame other = otherSlot == null ? null : part(frame, otherSlot, keepsAbove ? below : above);
    space.free(gap, frame.lastUse(), frame.isSoiled ? Space.ANYONE : frame.owner.id());
    enlist(frame);
    releaseIfEmpty(frame);
    if (other != null) {
      releaseIfEmpty(other);
    }
    Frame upper = keepsAbove ? frame : other;
    return upper == null || upper.isGone ? null : upper;
  }

  /** Ends a frame at a position after which it holds nothing. */
  void trim(Frame frame, long end, long roomBytes) {
    // A retired one is another tensor's lease's, and goes when that closes.
    if (frame.span.end() <= end || frame.isRetired) {
      return;
    }
    if (frame.heldBytes == 0 && frame.pins == 0) {
      release(frame);
      return;
    }
    reshape(frame, new Span(frame.span.start(), end));
    long size = Math.max(roomBytes, geometry.slotBytes(frame.span.length()));
    if (size < frame.slot.size()) {
      delist(frame, false);
      space.free(
          space.split(frame.slot, frame.slot.offset() + size), frame.lastUse(), ownerOfData(frame));
      enlist(frame);
    }
  }

  private void reshape(Frame frame, Span span) {
    count(frame, -1);
    frame.span = span;
    frame.readiness = null;
    count(frame, 1);
    listener.reshaped(frame);
  }

  /**
   * Lets a frame that starts its body cover all of that, if its slot has room, perhaps with free
   * memory that follows it.
   *
   * @param wanted the size that the slot should have if it must grow
   */
  public boolean extend(Frame frame, long wanted, Predicate<Fence> isClear) {
    Span all = frame.body.whole();
    long lacking = geometry.slotBytes(all.length()) - frame.slot.size();
    Slot next = frame.slot.next();
    long added =
        next == null || !next.isFree() ? 0 : Math.min(next.size(), wanted - frame.slot.size());
    boolean takesNext =
        lacking > 0
            && geometry.isElastic()
            && added >= lacking
            && next != null
            && next.fit(added, 1, isClear) == next.offset();
    Owner owner = frame.owner;
    if (geometry.guard > 0
        || (lacking > 0 && !takesNext)
        || all.length() - frame.span.length() > owner.deviceLimit() - owner.residentBytes) {
      return false;
    }
    reshape(frame, all);
    if (takesNext && next != null) {
      delist(frame, false);
      Slot more = space.take(next, next.offset(), added);
      frame.isSoiled |= owner.mustScrub(more);
      frame.resetUses(frame.lastUse().and(more.earlierUse()));
      space.join(frame.slot);
      enlist(frame);
    }
    return true;
  }

  /** Notes that a tensor has outgrown the frame whose address it kept. */
  public void outgrow(Frame frame) {
    frame.body.home = frame.body.home == frame ? null : frame.body.home;
    stopKeepingUnlessHome(frame);
    shed(frame);
  }

  /** Cuts a region's frame that is pinned once, where no block of it lies, and returns the rest. */
  public Frame split(Frame frame, long position) {
    delist(frame, false);
    Span rest = new Span(position, frame.span.end());
    Slot slot = fixedSpace.split(frame.slot, frame.slot.end() - rest.length());
    frame.span = new Span(frame.span.start(), position);
    enlist(frame);
    Frame part = part(frame, slot, rest);
    pin(part);
    return part;
  }

  private Frame part(Frame whole, Slot slot, Span span) {
    Frame part = new Frame(whole.body, whole.owner, slot, span, whole.item);
    part.resetUses(whole.lastUse());
    part.isSoiled = whole.isSoiled;
    part.usedAt = whole.usedAt;
    for (Block block : whole.body.blocksIn(span)) {
      if (block.frame == whole) {
        hold(block, -1);
        block.frame = part;
        hold(block, 1);
      }
    }
    enlist(part);
    return part;
  }

  /** Counts a block in or out of its frame, if it has one. */
  static void hold(Block block, int sign) {
    Frame frame = block.frame;
    if (frame != null) {
      frame.heldBytes += sign * block.length();
      frame.dirtyBytes += block.isDirty() ? sign * block.length() : 0;
      frame.readiness = null;
      frame.isSoiled &= frame.heldBytes != frame.slot.size();
    }
  }

  private void release(Frame frame) {
    delist(frame, true);
    frame.isGone = true;
    frame.body.home = frame.body.home == frame ? null : frame.body.home;
    spaceOf(frame.body).free(frame.slot, frame.lastUse(), ownerOfData(frame));
    if (frame.isRanked) {
      noteChange(frame);
    }
  }

  private static long ownerOfData(Frame frame) {
    return frame.isSoiled ? Space.ANYONE : frame.owner.id();
  }

  private void enlist(Frame frame) {
    Body body = frame.body;
    frame.slot.setTenant(frame);
    frame.previousOfBody = null;
    frame.nextOfBody = body.firstFrame;
    if (body.firstFrame == null) {
      bodies++;
    } else {
      body.firstFrame.previousOfBody = frame;
    }
    body.firstFrame = frame;
    count(frame, 1);
    // Frames that came and went must not pile up while no one asks for the order.
    if (changed.size() > 3 * count + LEAST_BACKLOG + backlogKept) {
      changed.removeIf(one -> one.isGone && !one.isRanked);
      backlogKept = changed.size();
    }
    noteChange(frame);
    listener.placed(frame);
  }

  private void delist(Frame frame, boolean forGood) {
    listener.leaving(frame, forGood);
    if (frame.nextOfBody != null) {
      frame.nextOfBody.previousOfBody = frame.previousOfBody;
    }
    if (frame.previousOfBody != null) {
      frame.previousOfBody.nextOfBody = frame.nextOfBody;
    } else {
      frame.body.firstFrame = frame.nextOfBody;
      bodies -= frame.nextOfBody == null ? 1 : 0;
    }
    frame.previousOfBody = null;
    frame.nextOfBody = null;
    count(frame, -1);
  }

  private void count(Frame frame, int sign) {
    long bytes = sign * frame.span.length();
    count += sign;
    residentBytes += bytes;
    frame.owner.residentBytes += bytes;
    if (frame.isKept) {
      keptBytes += bytes;
      frame.owner.keptBytes += bytes;
    } else if (frame.pins > 0) {
      pinnedBytes += bytes;
      frame.owner.pinnedBytes += bytes;
    }
  }
}
