package dev.headroom.store.move;

import dev.headroom.api.Checkpointer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.order.Timelines;
import dev.headroom.pool.internal.Lending;
import dev.headroom.space.Slot;
import dev.headroom.space.Span;
import dev.headroom.store.table.Frame;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Disposal;
import dev.headroom.telemetry.internal.Timing;
import dev.headroom.telemetry.log.LogEvent;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/**
 * Enqueues the store's transfers. Each of the user's streams is served by a <i>lane</i> of its own,
 * with a stream for each direction, so that transfers run beside its kernels and never queue behind
 * a stranger's.
 */
public final class Link {
  private static final System.Logger LOG = DeferredLog.of(Link.class);

  /** With this many lanes, an idle one goes to a new user. */
  private static final int LANES_BEFORE_REUSE = 4;

  /** Asking more lanes whether they are idle would cost more than making one. */
  private static final int MOST_LANES_TRIED = 32;

  /** How soon a finished download is known of, and so stays readable if the device then dies. */
  private static final long CONFIRMATION_NANOS = 20_000_000;

  private final Timelines timelines;
  private final Lending lending;
  private final Journal journal;
  private final Guard guard;
  private final Workers workers;
  private final Transfer transfer;
  private final Checkpointer checkpointer;

  /** By whom they serve, the longest unused first. */
  private final SequencedMap<Object, Lane> lanes = new LinkedHashMap<>(16, 0.75f, true);

  private final List<Lane> all = new ArrayList<>();
  private final Set<Timeline> watched = new HashSet<>();
  private Lane latest;
  private boolean isConfirming;
  private boolean isStopped;

  record Lane(Timeline uploads, Timeline downloads) {
    boolean hasFailed() {
      return uploads.hasFailed() || downloads.hasFailed();
    }

    boolean isIdle() {
      uploads.poll();
      downloads.poll();
      return uploads.oldestInFlight() == Fence.NONE && downloads.oldestInFlight() == Fence.NONE;
    }
  }

  /** A range of a frame. */
  record Part(Frame frame, Span span) {
    /** Its offset in the pool. */
    long offset() {
      return frame.slot().offset() + span.start() - frame.span().start();
    }

    /** Whether another part starts where this one ends, so that one copy can move both. */
    boolean isFollowedBy(Part next) {
      return frame == next.frame
          ? span.end() == next.span.start()
          : frame.slot().next() == next.frame.slot() && offset() + span.length() == next.offset();
    }
  }

  Link(
      Device device,
      Timelines timelines,
      Lending lending,
      Journal journal,
      Guard guard,
      Workers workers) {
    this.timelines = timelines;
    this.lending = lending;
    this.journal = journal;
    this.guard = guard;
    this.workers = workers;
    transfer = device.transfer();
    checkpointer = device.checkpointer();
    latest = newLane();
  }

  /** The lane that serves a {@linkplain Timeline#family() family}. */
  Lane lane(Object family) {
    if (latest.uploads.family().equals(family) && !latest.hasFailed()) {
      return latest;
    }
    Lane lane = lanes.get(family);
    if (lane == null || lane.hasFailed()) {
      lane = spareLane();
      lane.uploads.serve(family);
      lane.downloads.serve(family);
      lanes.put(family, lane);
    }
    latest = lane;
    return lane;
  }

  /**
   * A stream that stands for a family, for the pool, which prefers memory that it can use at once.
   */
  public Timeline anyStream(Object family) {
    return family instanceof Timeline own ? own : latest.uploads;
  }

  private Lane spareLane() {
    if (lanes.isEmpty() && !latest.hasFailed()) {
      return latest;
    }
    int tries = lanes.size() < LANES_BEFORE_REUSE ? 0 : Math.min(lanes.size(), MOST_LANES_TRIED);
    for (int i = 0; i < tries; i++) {
      Map.Entry<Object, Lane> oldest = lanes.firstEntry();
      Lane lane = oldest.getValue();
      boolean isIdle = lane.isIdle();
      lanes.remove(oldest.getKey());
      if (isIdle && !lane.hasFailed()) {
        return lane;
      }
      if (!lane.hasFailed()) {
        // It goes last, or a few lanes that stay busy would hide all the idle ones.
        lanes.put(oldest.getKey(), lane);
      }
    }
    return newLane();
  }

  private Lane newLane() {
    Timeline uploads = timelines.newStream(LogEvent.Role.UPLOADS);
    try {
      all.add(new Lane(uploads, timelines.newStream(LogEvent.Role.DOWNLOADS)));
      return all.getLast();
    } catch (RuntimeException e) {
      Disposal.close(uploads.stream());
      throw e;
    }
  }

  /** The driver's view of a frame's range. */
  public DeviceMemory view(Frame frame) {
    DeviceMemory view = frame.view();
    if (view == null) {
      view = lending.view(frame.slot(), frame.span().length());
      frame.setView(view);
    }
    return view;
  }

  /** Fills parts that follow one another from host memory, behind all work on their frames. */
  void upload(Timeline uploads, MemorySegment bytes, List<Part> parts) {
    for (Part part : parts) {
      part.frame.holdBehindUses(uploads);
    }
    copy(LogEvent.Route.UPLOAD, uploads, bytes, parts);
  }

  /** Fills host memory from parts that follow one another. The caller has ordered the stream. */
  void download(Timeline downloads, List<Part> parts, MemorySegment bytes) {
    copy(LogEvent.Route.DOWNLOAD, downloads, bytes, parts);
  }

  private void copy(LogEvent.Route route, Timeline on, MemorySegment bytes, List<Part> parts) {
    Part first = parts.getFirst();
    long offset = first.span.start() - first.frame.span().start();
    boolean spansFrames = parts.getLast().frame != first.frame;
    DeviceMemory memory =
        spansFrames
            ? lending.view(first.frame.slot(), offset + bytes.byteSize())
            : view(first.frame);
    Timing timing = on.newTiming();
    try {
      if (timing != null) {
        timing.begin();
      }
      if (route == LogEvent.Route.UPLOAD) {
        checkpointer.restore(on.stream(), List.of(bytes), memory, offset);
      } else {
        checkpointer.capture(on.stream(), memory, offset, List.of(bytes));
      }
    } finally {
      // A transfer that failed may be on the stream in part.
      for (Part part : parts) {
        part.frame.noteUse(on, on.nextPoint());
      }
      lending.closeView(spansFrames ? memory : null);
    }
    double done = 0;
    for (int i = 0, from = 0; i < parts.size(); i++) {
      Part part = parts.get(i);
      if (i + 1 == parts.size() || parts.get(i + 1).frame != part.frame) {
        Span span = new Span(parts.get(from).span.start(), part.span.end());
        long id = journal.transferred(route, part.frame.body(), span);
        double before = done;
        done = Math.min(1, done + (double) span.length() / (double) bytes.byteSize());
        if (timing != null) {
          timing.end(id, before, done);
        }
        from = i + 1;
      }
    }
  }

  /** Fills a range of a pinned frame from a staging buffer, and returns when that has arrived. */
  public Fence upload(
      Object family, Staging.Hold hold, MemorySegment bytes, Frame frame, Span span) {
    Timeline uploads = lane(family).uploads;
    try {
      upload(uploads, bytes, List.of(new Part(frame, span)));
    } finally {
      hold.usedBy(uploads.soFar());
    }
    return uploads.mark();
  }

  /**
   * Fills a staging buffer from blocks whose value is there already, on a lane that never waits.
   */
  Fence download(Frame frame, Span span, Staging.Hold hold, MemorySegment bytes) {
    Timeline downloads = lane(this).downloads;
    try {
      download(downloads, List.of(new Part(frame, span)), bytes);
    } finally {
      hold.usedBy(downloads.soFar());
    }
    return downloads.mark();
  }

  /** Uploads rows into a frame, behind all work on it. */
  void upload(Timeline on, MemorySegment host, Frame to, StridedCopy rows) {
    to.holdBehindUses(on);
    strided(
        LogEvent.Route.UPLOAD,
        on,
        to,
        new Span(rows.target().offset(), rows.target().offset() + rows.byteSize()),
        () -> transfer.uploadStrided(on.stream(), host, view(to), rows));
  }

  /** Downloads rows whose value is there already into a staging buffer, as the plain form does. */
  Fence download(Frame from, Staging.Hold hold, MemorySegment bytes, StridedCopy rows) {
    Timeline on = lane(this).downloads;
    try {
      strided(
          LogEvent.Route.DOWNLOAD,
          on,
          from,
          new Span(rows.source().offset(), rows.source().offset() + rows.byteSize()),
          () -> transfer.downloadStrided(on.stream(), view(from), bytes, rows));
    } finally {
      hold.usedBy(on.soFar());
    }
    return on.soFar();
  }

  /** The log knows ranges only, and gets one of the right size that starts at the first row. */
  private void strided(
      LogEvent.Route route, Timeline on, Frame frame, Span logged, Runnable enqueue) {
    Timing timing = on.newTiming();
    try {
      if (timing != null) {
        timing.begin();
      }
      enqueue.run();
    } finally {
      frame.noteUse(on, on.nextPoint());
    }
    long start = frame.span().start();
    long id =
        journal.transferred(
            route, frame.body(), new Span(start + logged.start(), start + logged.end()));
    if (timing != null) {
      timing.end(id, 0, 1);
    }
  }

  /** Copies rows from one frame to another. The caller has ordered the stream after their value. */
  void copy(Timeline on, Frame from, Frame to, StridedCopy rows) {
    to.holdBehindUses(on);
    try {
      transfer.copyStrided(on.stream(), view(from), view(to), rows);
    } finally {
      from.noteUse(on, on.nextPoint());
      to.noteUse(on, on.nextPoint());
    }
  }

  /**
   * Copies a range from one frame to another. The caller has ordered the stream after its value.
   */
  void copy(Timeline on, Frame from, Frame to, Span span) {
    to.holdBehindUses(on);
    try {
      transfer.copy(
          on.stream(),
          view(from),
          span.start() - from.span().start(),
          view(to),
          span.start() - to.span().start(),
          span.length());
    } finally {
      from.noteUse(on, on.nextPoint());
      to.noteUse(on, on.nextPoint());
    }
  }

  void prepareToMove(Timeline on, Frame from, Slot to) {
    from.holdBehindUses(on);
    to.earlierUse().hold(on);
  }

  /**
   * Copies as much of a frame's memory as a slot has room for, to as far from that slot's start.
   */
  void movePiece(Timeline on, Frame from, Slot to, long start) {
    long length = Math.min(to.size(), from.slot().size() - start);
    DeviceMemory source = lending.view(from.slot(), start, length);
    DeviceMemory target = null;
    try {
      target = lending.view(to, start, length);
      transfer.copy(on.stream(), source, 0, target, 0, length);
    } finally {
      from.noteUse(on, on.nextPoint());
      lending.closeView(source);
      lending.closeView(target);
    }
  }

  /** Zeroes a range of a frame, behind all work on it. */
  void zero(Timeline on, Frame frame, Span span) {
    zero(on, frame, view(frame), span.start(), span.length());
  }

  /** The same from a position to the end of its slot. */
  void zeroFrom(Timeline on, Frame frame, long position) {
    boolean isPadded = frame.slot().size() > frame.span().length();
    DeviceMemory memory =
        isPadded ? lending.view(frame.slot(), 0, frame.slot().size()) : view(frame);
    try {
      zero(on, frame, memory, position, memory.byteSize() - position + frame.span().start());
    } finally {
      lending.closeView(isPadded ? memory : null);
    }
  }

  private void zero(Timeline on, Frame frame, DeviceMemory memory, long position, long length) {
    frame.holdBehindUses(on);
    try {
      transfer.fill(on.stream(), memory, position - frame.span().start(), length, (byte) 0);
    } finally {
      frame.noteUse(on, on.nextPoint());
    }
  }

  /** Has the lock signalled when any lane's next download ends. False if none is under way. */
  boolean signalAfterADownload() {
    for (Lane lane : all) {
      Timeline downloads = lane.downloads;
      downloads.poll();
      Fence next = downloads.oldestInFlight();
      if (next != Fence.NONE && watched.add(downloads)) {
        workers.after(
            next,
            downloads,
            () -> {
              try (var _ = guard.enter()) {
                watched.remove(downloads);
                guard.signal();
              }
            });
      }
    }
    return !watched.isEmpty();
  }

  /** Has a worker look now and then, until every download is known to have ended. */
  void confirmDownloads() {
    if (!isConfirming && !isStopped) {
      isConfirming = true;
      workers.submit(this, Workers.Kind.WAIT, this::confirm);
    }
  }

  private void confirm() {
    for (boolean goesOn = true; goesOn; ) {
      LockSupport.parkNanos(CONFIRMATION_NANOS);
      boolean answers = poll();
      try (var _ = guard.enter()) {
        goesOn =
            answers
                && !isStopped
                && all.stream().anyMatch(lane -> lane.downloads.oldestInFlight() != Fence.NONE);
        isConfirming = goesOn;
      }
    }
    // The kernels before the last downloads have ended too.
    var _ = poll();
  }

  private boolean poll() {
    try {
      timelines.poll();
      return true;
    } catch (DeviceException | IllegalStateException e) {
      LOG.log(System.Logger.Level.DEBUG, "Whoever needs those downloads will meet this too", e);
      return false;
    }
  }

  void stop() {
    isStopped = true;
    while (!watched.isEmpty()) {
      guard.awaitUninterruptibly();
    }
  }

  /** After {@link #stop()}, without the lock. */
  void close() {
    for (Lane lane : all) {
      Disposal.close(lane.uploads.stream());
      Disposal.close(lane.downloads.stream());
    }
  }
}
