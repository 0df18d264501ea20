package dev.headroom.store.table;

import dev.headroom.api.DeviceException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.Source;
import dev.headroom.store.WritableSource;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Where each byte's current value is, and the transitions that change that.
 *
 * <h2>The core</h2>
 *
 * <p>An {@link Entry} is a tensor. Its {@link Body} is a list of {@link Block}s, one until a view
 * or a page splits it; duplicates own the same body. A block lies in at most one {@link Frame} on
 * the device, and at most one {@link Page} off it. Pages are counted, so splitting or unsharing a
 * block copies nothing.
 *
 * <pre>
 *               read ahead or leased             arrived
 *   BACKED ─────────────────────────► LOADING ───────────► CLEAN ◄──────────┐
 *     ▲  │                               ▲                 │   │            │ stored
 *     │  │ cached                        │         evicted │   │ written    │ (write-back)
 *     │  ▼                               │                 │   ▼            │
 *   STORED ──────────────────────────────┘                 │  DIRTY ────────┘
 *     ▲     (plain pinned pages and zeros skip LOADING)    │   │ discarded, or its kernel failed
 *     └────────────────────────────────────────────────────┘   ▼
 *                                                             LOST
 *
 *   Writing takes any state to DIRTY; a copy in or a host lease takes any to STORED.
 * </pre>
 *
 * <p>A transition happens when its work is enqueued, not when that has run. So each copy carries
 * the {@link Fence}s of the work that writes and reads it, its memory is freed with them, and
 * whoever takes that memory waits for them to end. A block also carries the point of the kernel
 * that computed it. Only a reader of that value shares the kernel's failure.
 *
 * <p>A view that is not one run of bytes has an entry of its own: see {@link Tiles}. A region is an
 * entry whose frames are whole granules at fixed addresses, and whose free bytes are BACKED.
 *
 * <p>The other packages each use only those before them. {@code forecast} says what comes next, and
 * {@code plan} decides from that and this table, changing neither. {@code move} carries out its
 * operations, and makes the transitions. {@code admit} orders requests, and {@code replay} stands
 * in for the planner while a step repeats.
 *
 * <h2>Locks</h2>
 *
 * <p>One lock, in {@code admit}, guards all of these packages. It comes before the pool's locks,
 * and those before a {@link Timeline}'s. Enqueueing happens under it. Waiting, pinning host memory,
 * mapping, I/O, codecs and the user's sources and sinks never do: a thread pins the frame or page
 * that it uses, and lets go of the lock.
 */
public final class Table {

  private final Frames frames;
  private final Pages pages;
  private final Tiles tiles = new Tiles(this);
  private final Listener listener;

  /** The newest open tensor of each name, which is what a predicted use means. */
  private final Map<Long, Entry> byName = new HashMap<>();

  private final Set<Entry> unrelieved = new LinkedHashSet<>();
  private long tensorBytes;
  private long usedBytes;
  private long peakUsedBytes;
  private long sharedBytes;

  /** Hears of all that happens to the table. */
  public interface Listener extends Frames.Listener, Pages.Listener {
    /** A body with a fingerprint is about to change, or to go. */
    void forgetting(Body body, Fingerprint fingerprint);

    /** A closed tensor or tile has let go of its bytes. */
    void settled(Entry entry);

    /** Gives a new tile the name by which reports know it. */
    default Subject tileOpened(Entry root, Box box) {
      return root.subject;
    }
  }

  public Table(Frames.Geometry geometry, Listener listener) {
    this.listener = listener;
    frames = new Frames(geometry, listener);
    pages = new Pages(listener);
  }

  public Frames frames() {
    return frames;
  }

  public Pages pages() {
    return pages;
  }

  public Tiles tiles() {
    return tiles;
  }

  /**
   * The tensors whose changes have lately come to the host, and may have a better place to go than
   * the spill file: a sink, or for a patch its root. The caller takes out those that it has seen
   * to.
   */
  public Set<Entry> unrelieved() {
    return unrelieved;
  }

  /** The sizes of all open tensors. */
  public long tensorBytes() {
    return tensorBytes;
  }

  /** The sizes of the open tensors that have been leased on the device. */
  public long usedBytes() {
    return usedBytes;
  }

  public long peakUsedBytes() {
    return peakUsedBytes;
  }

  /** The sizes of the tensors that share another's body. */
  public long sharedBytes() {
    return sharedBytes;
  }

  /** Adds a tensor of zeros, or one that a source backs. */
  public Entry open(
      Owner owner,
      Subject subject,
      long nameHash,
      Entry.Description description,
      @Nullable Encoding encoding,
      @Nullable Source source) {
    Body body = new Body(description.type().byteSize(description.shape()), encoding, subject);
    Entry entry = new Entry(owner, subject, nameHash, description, body, source);
    body.addOwner(entry);
    owner.unsettledTensors++;
    tensorBytes += body.byteSize();
    rename(entry);
    return entry;
  }

  /** Makes a new tensor a region's. No forecast can name it, since only a lease places it. */
  public void fix(Entry entry) {
    entry.body.isFixed = true;
    forgetName(entry);
  }

  /** Has a new tensor's source take its changes. */
  public void setSink(Entry entry, WritableSource source) {
    entry.sink = source;
    forgetContents(entry.body);
  }

  Entry newTile(Entry root, Box box) {
    Subject subject = listener.tileOpened(root, box);
    Encoding encoding = root.body.encoding();
    // A lossy codec rounds its root's blocks of elements, which a tile would cut differently.
    boolean isEncoded = encoding != null && !encoding.isLossy();
    Body body = new Body(box.byteSize(), isEncoded ? encoding : null, subject);
    Entry tile = new Entry(root.owner, subject, root.nameHash(), root.description, body, null);
    tile.root = root;
    tile.box = box;
    body.addOwner(tile);
    return tile;
  }

  /** Makes a tensor the one that its name means. */
  public void rename(Entry entry) {
    Entry former = byName.put(entry.nameHash(), entry);
    if (former != null) {
      former.namedIn = null;
    }
    entry.namedIn = this;
    if (entry.sink != null) {
      unrelieved.add(entry);
    }
  }

  public void forgetName(Entry entry) {
    byName.remove(entry.nameHash(), entry);
    unrelieved.remove(entry);
    entry.namedIn = null;
  }

  /** Whether an earlier answer of {@link #named} still holds. */
  public boolean isNamed(Entry entry) {
    return entry.namedIn == this;
  }

  public @Nullable Entry named(long nameHash) {
    return byName.get(nameHash);
  }

  public void noteLeaseOnDevice(Entry entry) {
    if (!entry.wasLeasedOnDevice) {
      entry.wasLeasedOnDevice = true;
      usedBytes += entry.byteSize();
      peakUsedBytes = Math.max(peakUsedBytes, usedBytes);
    }
  }

  /** Closes a tensor, whose bytes go once nothing uses it. */
  public void close(Entry entry) {
    entry.isClosed = true;
    forgetName(entry);
    tensorBytes -= entry.byteSize();
    usedBytes -= entry.wasLeasedOnDevice ? entry.byteSize() : 0;
    Marks marks = entry.body.marks;
    if (marks.keepResident()) {
      // A copy may keep its bytes for a while yet, but no one needs their address.
      setMarks(entry, new Marks(false, marks.priority(), marks.discardable()));
    }
    settle(entry);
  }

  /** Counts the workers that keep a tensor, and so its source, alive. */
  public void countWorkers(Entry entry, int change) {
    entry.workers += change;
    settle(entry);
    if (entry.isTile()) {
      countWorkers(entry.root, change);
    }
  }

  /** Frees a tensor if it is closed and idle. */
  public void settle(Entry entry) {
    if (entry.isClosed && entry.claims().isEmpty()) {
      tiles.dropAll(entry);
    }
    if (entry.isClosed && !entry.isSettled && !entry.isBusy()) {
      entry.isSettled = true;
      entry.owner.unsettledTensors -= entry.isTile() ? 0 : 1;
      entry.source = null;
      entry.sink = null;
      unrelieved.remove(entry);
      leave(entry);
      listener.settled(entry);
    } else if (entry.isClosed
        && !entry.isSettled
        && entry.claims().isEmpty()
        && !entry.body.isShared()) {
      // Workers pin what they use, so only its source has to wait for them.
      free(entry.body);
    }
  }

  /** Changes the marks of a tensor that shares nothing. */
  public void setMarks(Entry entry, Marks marks) {
    frames.setMarks(entry.body, marks);
    tiles.followMarks(entry, entry.body.whole());
  }

  /**
   * Gives an open tensor that shares nothing another number of rows. New ones are backed. Those
   * that go must be discarded, and no frame that is not elastic may hold more than them.
   *
   * @param roomBytes how much memory a frame may keep, for rows to come
   */
  public void resize(Entry entry, long rows, long roomBytes) {
    entry.description = entry.description.withRows(rows);
    long byteSize = entry.description.byteSize();
    long change = byteSize - entry.byteSize();
    if (change < 0) {
      entry.body.frames().forEach(frame -> frames.trim(frame, byteSize, roomBytes));
      entry.body.truncate(byteSize);
    } else if (change > 0) {
      entry.body.grow(byteSize);
    }
    tensorBytes += change;
    usedBytes += entry.wasLeasedOnDevice ? change : 0;
    peakUsedBytes = Math.max(peakUsedBytes, usedBytes);
  }

  /**
   * Gives a new tensor another's value by sharing its pages. Nothing is only on the device or in a
   * source.
   *
   * @param copies a draft with the parts that have pages of their own
   */
  public void fork(Entry fork, Entry original, Body copies) {
    fork.body.hasForeignPages = original.body.mayBeEncoded();
    for (Block block : original.body.blocksIn(original.body.whole())) {
      for (Block copy : blocks(copies, block.span())) {
        Block own = blocks(fork.body, copy.span()).getFirst();
        Page page = copy.page != null ? copy.page : block.page;
        own.isBacked = block.isBacked && original.source == null;
        own.writer = block.writer;
        own.writtenAt = block.writtenAt;
        pages.refer(own, page);
        if (page == null && !own.isBacked) {
          own.loss = new Block.Loss(block.isLost() ? block.lossCause() : block.arrival.failure());
        }
      }
    }
  }

  /** Joins neighbours that lie in the same frame or in none, whose value a new page has. */
  public void join(List<Block> neighbours, Page page) {
    Block first = neighbours.getFirst();
    Frame frame = first.frame;
    Fence arrival = neighbours.stream().map(Block::arrival).reduce(Fence.NONE, Fence::and);
    Block joined = new Block(first.body, first.start, neighbours.getLast().end);
    for (Block block : neighbours) {
      Frames.hold(block, -1);
      pages.refer(block, null);
    }
    joined.frame = frame;
    joined.arrival = arrival;
    first.body.replace(joined);
    pages.refer(joined, page);
    Frames.hold(joined, 1);
  }

  /**
   * To DIRTY: a lease has written the last rows of a tensor. Each append would leave a block, so
   * those before it are joined once their kernels have ended.
   *
   * @param before the readiness that the frame had for the old rows, if it is known
   */
  public void append(Span rows, Frame frame, Timeline writer, long point, @Nullable Fence before) {
    Body body = frame.body;
    noteWriter(write(body, rows, frame), writer, point);
    body.joinedEnd = Math.min(body.joinedEnd, rows.start());
    while (body.joinedEnd < rows.start()) {
      Block next = body.blockAt(body.joinedEnd);
      if (next.isDirty() && !next.isPlainlyDirty() && !next.isLost()) {
        break;
      }
      Block previous = body.blockAt(Math.max(0, next.start - 1));
      if (previous != next
          && previous.frame == frame
          && next.frame == frame
          && previous.isPlainlyDirty()
          && next.isPlainlyDirty()) {
        joinDirty(previous, next);
      }
      body.joinedEnd = next.end;
    }
    if (before != null && frame.isFull()) {
      frame.readiness = before.and(Fence.at(writer, point));
    }
  }

  private static void joinDirty(Block first, Block last) {
    Block joined = new Block(first.body, first.start, last.end);
    joined.frame = first.frame;
    first.body.replace(joined);
  }

  /** Sets the priority of a range of a tensor that shares nothing. */
  public void setPriority(Entry entry, Span span, int priority) {
    Body body = entry.body;
    body.priorities =
        body.priorities != null ? body.priorities : new Priorities(body.marks.priority());
    body.priorities.set(span, priority);
    for (Block block : body.blocksIn(span)) {
      if (block.frame != null) {
        frames.noteChange(block.frame);
      }
    }
    tiles.followMarks(entry, span);
  }

  /** Replaces the priorities of all ranges of a tensor that shares nothing. */
  public void setPriorities(Entry entry, @Nullable Priorities priorities) {
    entry.body.priorities = priorities;
    entry.body.frames().forEach(frames::noteChange);
    tiles.followMarks(entry, entry.body.whole());
  }

  /** A body that no tensor owns, in which new contents collect. */
  public Body draft(Entry entry) {
    return new Body(entry.byteSize(), entry.body.encoding(), entry.subject);
  }

  /** Frees all copies of a body that has no owner. */
  public void free(Body body) {
    forgetContents(body);
    for (Block block : body.blocksIn(body.whole())) {
      strip(block);
      block.loss = new Block.Loss(null);
    }
    body.home = null;
    for (Frame frame = body.firstFrame; frame != null; ) {
      Frame next = frame.nextOfBody;
      frames.shed(frame);
      frame = next;
    }
  }

  /** Makes a tensor share an equal body, which has a copy of every block. */
  public void share(Entry entry, Body twin) {
    if (entry.source == null) {
      twin.blocksIn(twin.whole()).forEach(this::unback);
    }
    leave(entry);
    entry.body = twin;
    twin.addOwner(entry);
    sharedBytes += twin.byteSize();
  }

  /** Gives a tensor that shares its body one of its own, with the same pages and no frame. */
  public void unshare(Entry entry) {
    Body shared = entry.body;
    Body own = draft(entry);
    own.marks = shared.marks;
    for (Block block : shared.blocksIn(shared.whole())) {
      Block copy = blocks(own, block.span()).getFirst();
      copy.isBacked = entry.source != null;
      pages.refer(copy, block.page);
    }
    leave(entry);
    entry.body = own;
    own.addOwner(entry);
    if (entry.claims().hasReaders()) {
      shared.frames().stream().filter(Frame::isPinned).forEach(this::retire);
    }
  }

  /** A lease may be reading a frame that its tensor has left, so no other may come to write it. */
  private void retire(Frame frame) {
    frame.isRetired = true;
    for (Block block : frame.body.blocksIn(frame.span)) {
      block.load = block.load != null && block.load.frame() == frame ? null : block.load;
      if (block.frame == frame) {
        leaveFrame(block);
      }
    }
  }

  /** Notes that a body's contents are about to change, so that it is no one's duplicate. */
  public void forgetContents(Body body) {
    Fingerprint fingerprint = body.fingerprint();
    if (fingerprint != null) {
      listener.forgetting(body, fingerprint);
      body.setFingerprint(null);
    }
  }

  /** Takes an unshared tensor off its source, once none of its blocks is backed. */
  public void forgetSource(Entry entry) {
    entry.source = null;
  }

  /** The blocks of exactly a span, which are split at its ends if need be. */
  public List<Block> blocks(Body body, Span span) {
    if (!span.isEmpty() && span.length() != body.byteSize()) {
      split(body, span.start());
      split(body, span.end());
    }
    return body.blocksIn(span);
  }

  private void split(Body body, long position) {
    Block block = position < body.byteSize() ? body.blockAt(position) : null;
    if (block == null || block.start == position) {
      return;
    }
    Block tail = new Block(body, position, block.end);
    block.end = position;
    tail.frame = block.frame;
    tail.isBacked = block.isBacked;
    tail.load = block.load;
    tail.loss = block.loss;
    tail.writer = block.writer;
    tail.writtenAt = block.writtenAt;
    tail.arrival = block.arrival;
    body.addTail(tail);
    Page page = block.page;
    if (page != null) {
      pages.refer(tail, page);
      if (page.blocks.size() == 2 && Pages.canCut(page) && page.blocks.getFirst() == block) {
        pages.cut(page, position);
      }
    }
  }

  /** Joins a full frame's changed blocks whose kernels have ended, and returns its first block. */
  public Block mend(Frame frame) {
    if (frame.readiness == null) {
      List<Block> blocks = frame.blocks();
      for (int from = 0, to = 1; from < blocks.size(); from = to++) {
        Block first = blocks.get(from);
        while (to < blocks.size() && first.isPlainlyDirty() && blocks.get(to).isPlainlyDirty()) {
          to++;
        }
        if (to - from > 1) {
          joinDirty(first, blocks.get(to - 1));
        }
      }
    }
    return frame.body.blockAt(frame.span.start());
  }

  /** Cuts a page that {@linkplain Pages#canCut allows it}, and the blocks that straddle the cut. */
  public void cut(Page page, long position) {
    page.pins++;
    for (Block block : List.copyOf(page.blocks)) {
      if (block.start < position && position < block.end) {
        split(block.body, position);
      }
    }
    page.pins--;
    pages.cut(page, position);
  }

  /** To LOADING. The load pins its frame and keeps its tensor alive until it ends. */
  public Load startLoad(Entry entry, Frame frame, Span span) {
    Load load = new Load(frame, span);
    blocks(frame.body, span).forEach(block -> block.load = load);
    frames.pin(frame);
    frame.loads++;
    countWorkers(entry, 1);
    return load;
  }

  /** Ends a load. The blocks that it has not brought are as they were. */
  public void endLoad(Entry entry, Load load, @Nullable RuntimeException failure) {
    load.end(failure);
    load.frame().loads--;
    frames.unpin(load.frame());
    countWorkers(entry, -1);
  }

  /** Calls off the loads of a span that is about to be overwritten. */
  public void cancelLoads(Body body, Span span) {
    // Its frame may be zeroed meanwhile, even if nothing is written in the end.
    body.silence(span);
    blocks(body, span).forEach(block -> block.load = null);
  }

  /** To CLEAN, or from one frame to another: a transfer to a pinned frame has been enqueued. */
  public void arrive(Block block, Frame frame, Fence arrival) {
    if (block.frame != null && block.frame.pins > 0) {
      Body body = block.body;
      body.echoes = body.echoes != null ? body.echoes : new ArrayList<>();
      body.echoes.add(new Body.Echo(block.frame, block.span(), block.arrival));
    }
    Frame old = leaveFrame(block);
    block.load = null;
    block.frame = frame;
    block.arrival = arrival;
    Frames.hold(block, 1);
    if (old != null) {
      frames.stopKeepingUnlessHome(old);
      frames.shed(old);
    }
  }

  /**
   * Gives a pinned frame back the blocks of a span whose bytes it still has. An open lease may be
   * reading those, so they must not be copied over.
   */
  public void recall(Frame frame, Span span) {
    List<Body.Echo> echoes = frame.body.echoes;
    for (Body.Echo echo : echoes == null ? List.<Body.Echo>of() : List.copyOf(echoes)) {
      if (echo.frame() == frame && echo.span().overlaps(span) && echo.arrival().failure() == null) {
        for (Block block : blocks(frame.body, echo.span().intersection(span))) {
          if (block.frame != frame && !block.isLost()) {
            arrive(block, frame, echo.arrival());
          }
        }
      }
    }
  }

  /** To CLEAN or STORED: a page that covers the block has its value, or soon will. */
  public void store(Block block, Page page) {
    Frames.hold(block, -1);
    pages.refer(block, page);
    Frames.hold(block, 1);
    noteStored(block);
  }

  private void noteStored(Block block) {
    Entry owner = block.body.owner();
    if (owner != null && (owner.isTile() || owner.sink != null) && !block.isBacked) {
      unrelieved.add(owner.root);
      if (owner.isTile() && !owner.isClosed && owner.root.tiles != null) {
        owner.root.tiles.stored.add(owner);
      }
    }
  }

  /** From CLEAN to DIRTY, so that the page's memory can hold something else. */
  public void unstore(Block block) {
    Frames.hold(block, -1);
    pages.refer(block, null);
    Frames.hold(block, 1);
  }

  /** Frees the host copy of an unpinned page that {@linkplain Page#isDroppable allows it}. */
  public void dropFromHost(Page page) {
    if (page.disk != null) {
      pages.dropHost(page);
    } else {
      List.copyOf(page.blocks).forEach(this::unstore);
    }
  }

  /**
   * Takes blocks out of a frame. Those that are dirty are LOST, as discarded unless work failed.
   */
  public void evict(Frame frame, List<Block> blocks) {
    for (Block block : blocks) {
      if (block.isDirty()) {
        DeviceException failure = block.kernelFailure();
        block.loss = new Block.Loss(failure != null ? failure : block.arrival.failure());
      }
      leaveFrame(block);
    }
    frames.shed(frame);
  }

  /** Takes all blocks out of a frame that is damaged. Those that are dirty are LOST. */
  public void lose(Frame frame, DeviceException cause) {
    for (Block block : frame.blocks()) {
      block.loss = block.isDirty() ? new Block.Loss(cause) : null;
      leaveFrame(block);
    }
    frames.shed(frame);
  }

  /** To LOST: a span is as a discard left it in another table. */
  public void discard(Body body, Span span, @Nullable DeviceException cause) {
    overwrite(body, span, null).loss = new Block.Loss(cause);
  }

  /** To DIRTY: a pinned frame alone has the value of a span. Returns its one block. */
  public Block write(Body body, Span span, Frame frame) {
    body.silence(span);
    Block block = body.blockAt(span.start());
    if (block.frame == frame && block.start == span.start() && block.end == span.end()) {
      if (!block.isDirty()) {
        Frames.hold(block, -1);
        pages.refer(block, null);
        block.isBacked = false;
        Frames.hold(block, 1);
      }
      return block;
    }
    block = overwrite(body, span, frame);
    block.frame = frame;
    Frames.hold(block, 1);
    return block;
  }

  /** To DIRTY: new contents for a span are being uploaded into a pinned frame. */
  public void arriveAnew(Body body, Span span, Frame frame, Fence arrival) {
    Block block = write(body, span, frame);
    block.writer = null;
    block.arrival = arrival;
  }

  /** Notes the point after which a dirty block has its value. */
  public void noteWriter(Block block, Timeline writer, long point) {
    if (block.writer != writer) {
      block.writer = writer;
    }
    block.writtenAt = point;
    block.arrival = Fence.NONE;
    Objects.requireNonNull(block.frame).readiness = null;
  }

  /** To STORED: a page alone has the value of a span. */
  public void write(Body body, Span span, Page page) {
    Block block = overwrite(body, span, null);
    pages.refer(block, page);
    noteStored(block);
  }

  /** To DIRTY: a copy that changes some of a block's bytes in its frame has been enqueued. */
  public void amend(Block block, Fence copied) {
    Frame frame = Objects.requireNonNull(block.frame);
    Fence arrival = block.arrival.and(copied);
    // As a new block, by which a worker that is copying the old one learns of the change.
    frames.pin(frame);
    Block amended = overwrite(block.body, block.span(), frame);
    amended.frame = frame;
    amended.writer = block.writer;
    amended.writtenAt = block.writtenAt;
    amended.arrival = arrival;
    Frames.hold(amended, 1);
    frames.unpin(frame);
  }

  /**
   * From DIRTY to CLEAN, or so that its page can be dropped: its source now has a block's value.
   */
  public void back(Entry entry, Block block) {
    entry.root.sourceVersion++;
    if (!block.isBacked) {
      Frames.hold(block, -1);
      block.isBacked = true;
      if (block.page != null) {
        pages.recount(block.page, -1);
      }
      Frames.hold(block, 1);
    }
  }

  /** To BACKED: the source has a newer value for a span than any copy. */
  public void revert(Entry entry, Span span) {
    entry.root.sourceVersion++;
    overwrite(entry.body, span, null).isBacked = true;
  }

  /** Moves a span of a draft, all of which is stored, into an unshared tensor. */
  public void adopt(Entry entry, Span span, Body draft) {
    forgetContents(entry.body);
    overwrite(entry.body, span, null);
    for (Block block : blocks(draft, span)) {
      write(entry.body, block.span(), Objects.requireNonNull(block.page));
    }
    if (span.length() == entry.byteSize() && entry.sink == null) {
      entry.source = null;
    }
  }

  /** Replaces the blocks of a span with one that is nowhere yet. */
  private Block overwrite(Body body, Span span, @Nullable Frame target) {
    body.silence(span);
    List<Frame> left = null;
    for (Block block : blocks(body, span)) {
      Frame frame = block.frame;
      if (frame == target) {
        Frames.hold(block, -1);
        block.frame = null;
      } else if (frame != null) {
        left = left != null ? left : new ArrayList<>();
        left.add(frame);
      }
      strip(block);
    }
    Block block = new Block(body, span.start(), span.end());
    body.replace(block);
    if (left != null) {
      left.forEach(frames::shed);
    }
    return block;
  }

  private void strip(Block block) {
    leaveFrame(block);
    pages.refer(block, null);
    block.isBacked = false;
    block.load = null;
  }

  private @Nullable Frame leaveFrame(Block block) {
    Frame frame = block.frame;
    if (frame != null) {
      Frames.hold(block, -1);
      block.frame = null;
      block.arrival = Fence.NONE;
      frames.noteHole(frame, block);
    }
    return frame;
  }

  /** Stops a block that has a page or a frame from relying on the source. */
  public void unback(Block block) {
    if (block.isBacked) {
      Frames.hold(block, -1);
      block.isBacked = false;
      if (block.page != null) {
        pages.recount(block.page, 1);
      }
      Frames.hold(block, 1);
    }
  }

  private void leave(Entry entry) {
    Body body = entry.body;
    if (body.isShared()) {
      sharedBytes -= body.byteSize();
      body.removeOwner(entry);
    } else {
      free(body);
      body.removeOwner(entry);
    }
  }

  /**
   * Checks every invariant and counter, given all tensors, while no copy or worker is under way.
   */
  public void validate(Collection<Entry> entries) {
    new Audit(this).check(entries);
  }
}
