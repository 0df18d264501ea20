package dev.headroom.store.admit;

import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.store.move.Filler;
import dev.headroom.store.plan.Demand;
import dev.headroom.store.plan.Verdict;
import dev.headroom.store.table.Access;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Owner;
import dev.headroom.telemetry.MemoryCorruptionException;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Disposal;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A lease on the device: placing, filling and ordering its tensors, and noting their last use. */
public final class DeviceGrant extends Grant implements Lease {
  private static final System.Logger LOG = DeferredLog.of(DeviceGrant.class);

  /** From this size on, an upload takes far longer than the calls that sharing one would save. */
  private static final long LONG_UPLOAD_BYTES = 512 << 10;

  private final Timeline timeline;
  private final boolean isImpatient;

  /** What its stream must wait for, as far as that is not enqueued yet. */
  private Fence ready = Fence.NONE;

  /** How much of it had to be brought to the device, early or late. */
  private long fetchedBytes;

  private boolean hasMissed;
  private boolean looksAheadLate;
  private boolean needsEvent = true;

  /** Its parts in regions, once it is granted. */
  private List<RegionLease> regions = List.of();

  /**
   * Makes one that has yet to be admitted.
   *
   * @param isImpatient whether it will not wait for other leases
   */
  public DeviceGrant(
      Core core, Timeline timeline, Claim[] claims, boolean hasScratch, boolean isImpatient) {
    super(core, claims, hasScratch);
    this.timeline = timeline;
    this.isImpatient = isImpatient;
  }

  Timeline timeline() {
    return timeline;
  }

  @Override
  public DeviceStream stream() {
    return timeline.stream();
  }

  @Override
  public DeviceMemory memory(Tensor tensor) {
    return handOut(claims[indexOf(tensor)]);
  }

  @Override
  public DeviceMemory scratch() {
    return memoryOf(claims[indexOfScratch()]);
  }

  private DeviceMemory handOut(Claim claim) {
    DeviceMemory memory = memoryOf(claim);
    if (claim.overwrites() && !claim.isAskedFor) {
      claim.isAskedFor = true;
      if (trace != null && claim.access == Access.WRITE) {
        trace.overwriting(claim);
      }
    }
    return memory;
  }

  DeviceMemory memoryOf(Claim claim) {
    if (claim.slice != null) {
      return claim.slice;
    }
    return claim.frame == null
        ? core.pool.emptyMemory()
        : Objects.requireNonNull(claim.frame.view());
  }

  @Override
  public void close() {
    if (isClosed) {
      return;
    }
    LeaseTrace traced = trace;
    if (traced == null) {
      end();
      throwOverflow();
      return;
    }
    try {
      traced.closing();
    } finally {
      end();
    }
    MemoryCorruptionException finding = traced.finding();
    if (finding != null) {
      throw finding;
    }
    throwOverflow();
  }

  private void throwOverflow() {
    for (int i = 0; i < regions.size(); i++) {
      regions.get(i).throwFailure();
    }
  }

  private void end() {
    // Stands if recording fails, as it does on a device that has failed.
    long lastUse = timeline.nextPoint();
    try {
      boolean marks = regions.isEmpty() ? needsEvent || changesAny() : !stream().isCapturing();
      lastUse = marks ? timeline.markPoint() : lastUse;
      if (looksAheadLate) {
        lookAheadLate();
      }
    } finally {
      finish(lastUse);
    }
  }

  /** A value needs an event of its own, or it would share the fate of later kernels. */
  private boolean changesAny() {
    for (Claim claim : claims) {
      if (claim.changes()) {
        return true;
      }
    }
    return false;
  }

  private void finish(long lastUse) {
    try (var _ = core.monitor.enter()) {
      if (isClosed) {
        return;
      }
      isClosed = true;
      for (Claim claim : claims) {
        Frame frame = claim.frame;
        if (frame != null) {
          frame.noteUse(timeline, lastUse);
          if (claim.changes() && claim.hasGrown) {
            core.table.append(claim.written(), frame, timeline, lastUse, claim.oldRows);
          } else if (claim.changes()) {
            core.table.noteWriter(
                core.table.write(frame.body(), claim.span, frame), timeline, lastUse);
            core.noteChanged(claim, claim.isAskedFor);
          }
        }
      }
      for (int i = 0; i < regions.size(); i++) {
        regions.get(i).closed(lastUse);
      }
      if (trace != null) {
        trace.released();
      }
      core.admission.release(this);
      if (core.guide.isListening()) {
        core.guide.released(claims);
      }
      endScratch();
    }
  }

  @Override
  boolean tryAtOnce() {
    if (!isJustAsItWasLeft()) {
      return false;
    }
    core.admission.admitted(this);
    core.frames.tick();
    for (Claim claim : claims) {
      Frame frame = Objects.requireNonNull(claim.entry.body().blockAt(claim.span.start()).frame());
      claim.frame = frame;
      claim.hold(core.table.tiles());
      core.frames.pin(frame);
      handOver(claim, frame);
    }
    core.journal.leased(claims.length, 0);
    noteGranted();
    return true;
  }

  /** Whether each range is free and has a frame of its own that is ready; the stream is ordered. */
  private boolean isJustAsItWasLeft() {
    for (Claim claim : claims) {
      if (claim.appendedBytes > 0
          || needsOwnView(claim)
          || claim.view.isClosed()
          || claim.isCutShort()
          || claim.isBlocked()
          || core.failures.concern(claim.root)) {
        return false;
      }
      claim.locate(core.table.tiles());
      if (claim.span.isEmpty() || (claim.root.hasTiles() && !claim.patches().isEmpty())) {
        return false;
      }
      Body body = claim.entry.body();
      Block block = body.blockAt(claim.span.start());
      Frame frame = block.frame();
      if (frame == null
          || frame.view() == null
          || !frame.isExactly(claim.span)
          || !frame.isFull()
          || frame.isKept() != body.marks().keepResident()
          || !order(
              claim, block.end() < claim.span.end() ? core.table.mend(frame) : block, frame)) {
        return false;
      }
    }
    return true;
  }

  private boolean order(Claim claim, Block first, Frame frame) {
    if (first.end() < claim.span.end()) {
      Fence readiness = frame.readiness();
      if (claim.isExclusive() || readiness.failure() != null) {
        return false;
      }
      readiness.feed(timeline);
      return true;
    }
    if (first.isLost() || first.arrival().failure() != null) {
      return false;
    }
    if (claim.isExclusive()) {
      if (!first.isDirty()
          || frame.isKept()
          || frame.body().fingerprint() != null
          || timeline.hasFailed()) {
        return false;
      }
      frame.holdBehindUses(timeline);
    }
    if (claim.needsContents()) {
      first.feed(timeline);
    }
    return true;
  }

  @Override
  boolean attempt() {
    if (timeline.hasFailed()) {
      throw new DeviceException(
          "Work on this stream has failed; use a new one", timeline.soFar().failure());
    }
    prepareContents();
    ready = Fence.NONE;
    fetchedBytes = 0;
    for (Claim claim : claims) {
      claim.missed = false;
    }
    List<RegionLease> inRegions = bringInRegions();
    if (inRegions == null) {
      return false;
    }
    do {
      if (!core.placer.place(this)) {
        return false;
      }
      core.admission.stopWaiting(this);
    } while (!fill() || foldPatches());
    if (holder == null && !ready.isKnownPassed()) {
      // No one is blocked on it, and its stream may have other work to do meanwhile.
      core.monitor.unlocked(ready::outlast);
    }
    if (timeline.stream().isClosed()) {
      throw new IllegalStateException("The stream is closed");
    }
    ready.feed(timeline);
    for (Claim claim : claims) {
      if (claim.frame != null) {
        prepareMemory(claim, claim.frame);
      }
    }
    if (!inRegions.isEmpty()) {
      inRegions.forEach(RegionLease::order);
      // Once the stream captures, no event can be recorded for its earlier work.
      var _ = timeline.markPoint();
    }

    // Nothing fails from here on.
    regions = inRegions;
    int misses = 0;
    core.frames.tick();
    for (Claim claim : claims) {
      misses += claim.missed ? 1 : 0;
      commit(claim);
    }
    hasMissed = misses > 0;
    core.journal.leased(claims.length - misses, misses);
    noteGranted();
    return true;
  }

  /** Regions come first, since tensors can go anywhere. Null if other leases hold the memory. */
  private @Nullable List<RegionLease> bringInRegions() {
    List<RegionLease> parts = List.of();
    for (Claim claim : claims) {
      if (claim.view.region != null) {
        parts = parts.isEmpty() ? new ArrayList<>() : parts;
        claim.onRegion = new RegionLease(claim.view.region, this, claim);
        parts.add(claim.onRegion);
        claim.missed = !claim.view.region.contents.isCovered();
      }
    }
    if (parts.isEmpty()) {
      return parts;
    }
    if (stream().isCapturing()) {
      throw new IllegalStateException(
          "The stream is capturing a graph; acquire %s before the capture begins".formatted(this));
    }
    if (Arrays.stream(claims).anyMatch(claim -> claim.missed) && !core.placer.hasRoomFor(this)) {
      return null;
    }
    for (RegionLease part : parts) {
      if (!part.place()) {
        return null;
      }
    }
    for (RegionLease part : parts) {
      ready = ready.and(part.fill());
    }
    return parts;
  }

  /**
   * Brings patches into the frames that were filled without them, and tells whether there were any.
   */
  private boolean foldPatches() {
    boolean any = false;
    for (Claim claim : claims) {
      if (claim.isStale) {
        any = true;
        claim.isStale = false;
        claim.isFilled = false;
        core.fold(claim.patches());
      }
    }
    return any;
  }

  private boolean fill(Filler.Batch batch, Claim claim, Frame frame) {
    claim.isStale |= !claim.patches().isEmpty();
    Fence oldRows = claim.oldRows;
    if (oldRows != null && !claim.isStale && frame.holdsAllBut(claim.appendedBytes)) {
      // Spares an append a look at each block.
      ready = ready.and(oldRows);
      return true;
    }
    claim.oldRows = null;
    return batch.fill(claim.entry, frame, claim.old());
  }

  /** Whether a claim's old contents must be in its frame. A kernel may write to a kept address. */
  private static boolean isFetched(Claim claim, Frame frame) {
    return claim.needsContents()
        || (frame.isKept() && frame.body().blocksIn(claim.span).stream().noneMatch(Block::isLost));
  }

  /** Starts a long upload at once, so that the link works while room is found for the rest. */
  void startFilling(Claim claim) {
    if (claim.needsContents() && claim.span.length() >= LONG_UPLOAD_BYTES) {
      takeIn(claim);
    }
  }

  /** Starts filling a claim's frame now, while what it is filled from is still there. */
  void takeIn(Claim claim) {
    Frame frame = Objects.requireNonNull(claim.frame);
    if (!frame.body().isShared() && frame.body() == claim.entry.body() && !frame.isRetired()) {
      Filler.Batch batch = core.with.filler.batch(timeline, false);
      claim.isFilled = fill(batch, claim, frame);
      ready = ready.and(batch.finish());
    }
  }

  /** Returns once every frame is filled; false if one has to be placed again first. */
  private boolean fill() {
    while (true) {
      for (Claim claim : claims) {
        if (!claim.isFilled && claim.frame != null) {
          core.with.duplicates.prepareToLoad(claim.entry, claim.span);
          if (claim.frame.body() != claim.entry.body() || claim.frame.isRetired()) {
            // It has come to share a duplicate's bytes, or has ceased to.
            release(claim);
            return false;
          }
        }
      }
      Filler.Batch batch = core.with.filler.batch(timeline, false);
      for (Claim claim : claims) {
        Frame frame = claim.frame;
        if (!claim.isFilled && frame != null) {
          // Decided here, as the tensor may be marked while the lock is given up.
          boolean isFetched = isFetched(claim, frame);
          claim.mayBeWrittenUnasked = isFetched && !isScratch(claim) && !claim.hasGrown;
          claim.isFilled = !isFetched || fill(batch, claim, frame);
        }
      }
      ready = ready.and(batch.finish());
      if (batch.loads().isEmpty()) {
        return true;
      }
      core.awaitLoads(batch.loads(), this::requireWanted);
    }
  }

  private void prepareMemory(Claim claim, Frame frame) {
    DeviceMemory view = core.with.link.view(frame);
    if (!frame.isExactly(claim.span) || needsOwnView(claim)) {
      claim.slice = view.slice(claim.span.start() - frame.span().start(), claim.span.length());
    }
    if (claim.isExclusive()) {
      frame.holdBehindUses(timeline);
    }
    if (claim.access == Access.WRITE) {
      core.with.filler.scrub(frame, claim.span, timeline);
    } else if (claim.hasGrown) {
      core.with.filler.scrubFrom(frame, claim.written().start(), timeline);
    }
  }

  private boolean needsOwnView(Claim claim) {
    return claim.mayBeOutgrown() && core.frames.geometry().canSlice();
  }

  private void commit(Claim claim) {
    Frame frame = claim.frame;
    if (frame == null) {
      if (claim.onRegion != null) {
        claim.onRegion.granted();
      }
      core.outlook.note(claim.view.use(claim.access));
      return;
    }
    if (claim.missed) {
      fetchedBytes += claim.span.length();
      core.outlook.notePlaced(claim.view.item());
    }
    if (claim.access == Access.WRITE) {
      core.table.cancelLoads(frame.body(), claim.span);
    } else if (claim.access == Access.UPDATE && !claim.hasGrown) {
      var _ = core.table.write(frame.body(), claim.span, frame);
    }
    handOver(claim, frame);
  }

  private void handOver(Claim claim, Frame frame) {
    if (frame.isPrefetched()) {
      fetchedBytes += claim.span.length();
      core.journal.prefetched(frame, LogEvent.Outcome.USED);
    }
    core.frames.noteLease(frame, claim.view.item());
    core.table.noteLeaseOnDevice(claim.root);
    claim.entry.owner().noteStream(timeline);
    core.outlook.note(claim.view.use(claim.access));
  }

  private void noteGranted() {
    if (claims.length > 0) {
      core.outlook.endLease(timeline);
    }
    if (trace != null) {
      trace.granted();
    }
  }

  /** This lease's kernels are not enqueued yet, so transfers started now run beside them. */
  @Override
  void lookAhead() {
    if (claims.length == 0 || !(hasMissed || core.outlook.isAwake() || core.guide.isListening())) {
      return;
    }
    looksAheadLate = !hasMissed && !core.guide.isListening() && core.lookahead.isFruitless();
    if (!looksAheadLate) {
      lookAheadNow();
    }
  }

  /** Where looking ahead has long found nothing to do, it had better not hold up the launch. */
  private void lookAheadLate() {
    try (var _ = core.monitor.enter()) {
      if (looksAheadLate && !isClosed) {
        looksAheadLate = false;
        isPreparing = true;
        try {
          lookAheadNow();
        } finally {
          isPreparing = false;
        }
      }
    }
  }

  private void lookAheadNow() {
    try {
      Guide.Advice advice = core.guide.granted(timeline, claims);
      needsEvent = advice != Guide.Advice.PLANNED_UNAWAITED;
      if (advice == Guide.Advice.NONE) {
        core.lookahead.after(timeline, claims, hasMissed, fetchedBytes);
      }
    } catch (RuntimeException e) {
      // The lease stands. A fault that matters will meet whoever needs those tensors.
      LOG.log(System.Logger.Level.WARNING, "Could not move tensors ahead of time", e);
    }
  }

  @Override
  void abandon() {
    for (Claim claim : claims) {
      release(claim);
    }
  }

  private void release(Claim claim) {
    if (claim.slice != null) {
      Disposal.close(claim.slice);
      claim.slice = null;
    }
    if (claim.frame != null) {
      core.frames.unpin(claim.frame);
      claim.frame = null;
      claim.oldRows = null;
    }
    claim.isFilled = false;
  }

  /** Whether it should push everything out before it waits for other leases. */
  boolean isLastResort() {
    return isImpatient || core.admission.isLastResort(this);
  }

  Demand demand() {
    Demand demand = new Demand(core.frames);
    for (Claim claim : claims) {
      claim.locate(core.table.tiles());
      if (claim.view.region != null) {
        claim.view.region.contents.addTo(demand);
      } else {
        demand.add(claim.entry, claim.span);
      }
    }
    return demand;
  }

  @Override
  Tier tier() {
    return Tier.DEVICE;
  }

  @Override
  long weight() {
    return demand().unkeptBytes();
  }

  @Override
  long capacity() {
    return core.with.lending.capacityBytes(false) - core.frames.keptBytes();
  }

  @Override
  boolean couldEverFit() {
    return !(core.room.verdictOn(demand()) instanceof Verdict.Refuse);
  }

  @Override
  @Nullable Owner overdrawn() {
    return demand().overdrawn();
  }

  @Override
  OutOfBudgetException shortage() {
    Demand demand = demand();
    Owner owner = demand.overdrawn();
    if (owner == null) {
      return core.pool.shortages.onDevice(toString(), byteSize(), demand.unpaidSizes());
    }
    long own =
        Arrays.stream(claims)
            .filter(claim -> claim.entry.owner() == owner)
            .mapToLong(Claim::byteSize)
            .sum();
    return core.shortages.ofLimit(owner, toString(), own);
  }
}
