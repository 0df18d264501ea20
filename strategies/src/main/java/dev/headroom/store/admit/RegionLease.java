package dev.headroom.store.admit;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import org.jspecify.annotations.Nullable;

/** One lease's part in a region, from the start of its attempt: and what overflowed under it. */
final class RegionLease {
  /** A library may allocate in another order after a restart, and so leave other gaps. */
  private static final int MARGIN_DIVISOR = 32;

  final DeviceGrant grant;
  final Claim claim;

  /** What it has allocated, and is still live. */
  long ownBytes;

  /** The part of that which has overflowed. */
  long overflowBytes;

  /** Whether another lease of the region has been open beside it. */
  boolean hasShared;

  private final RegionMemory region;
  private long peakNeededBytes;
  private long peakLiveBytes;
  private long unservedBytes;
  private @Nullable RuntimeException failure;

  /** What the failure's sufficient size has for others than the region. */
  private long besideBytes;

  private boolean isOfLiveBytes;

  RegionLease(RegionMemory region, DeviceGrant grant, Claim claim) {
    this.region = region;
    this.grant = grant;
    this.claim = claim;
    region.frames.hold();
  }

  Timeline timeline() {
    return grant.timeline();
  }

  /** False if other leases hold the memory. */
  boolean place() {
    return region.contents.place(timeline());
  }

  Fence fill() {
    return region.contents.fill(this);
  }

  /** Orders its stream. The lock is held from here until it is granted. */
  void order() {
    region.order(this);
  }

  void granted() {
    region.granted(this);
  }

  void closed(long lastUse) {
    region.closed(this, lastUse);
  }

  void end() {
    region.frames.letGo();
  }

  void notePeak(long neededBytes, long liveBytes) {
    peakNeededBytes = Math.max(peakNeededBytes, neededBytes + unservedBytes);
    peakLiveBytes = Math.max(peakLiveBytes, liveBytes + unservedBytes);
  }

  /** The library may get those bytes elsewhere, and keep them to the end. */
  void noteUnserved(long byteSize) {
    unservedBytes = Math.min(unservedBytes + byteSize, Long.MAX_VALUE / 4);
  }

  /** Whether it is to end in a failure that trying again would not mend. */
  boolean isDoomed() {
    return failure != null && !isRetriable(failure);
  }

  private static boolean isRetriable(RuntimeException thrown) {
    return thrown instanceof OutOfBudgetException shortage && shortage.isRetriable();
  }

  /**
   * Notes why something overflowed.
   *
   * @param regionBytes what a shortage's sufficient size has for the region
   * @param isLive whether that counts its allocations, and not their granules
   */
  void noteFailure(RuntimeException thrown, long regionBytes, boolean isLive) {
    if (!isDoomed()) {
      failure = thrown;
      isOfLiveBytes = isLive;
      besideBytes =
          thrown instanceof OutOfBudgetException shortage
              ? Math.max(0, shortage.sufficientBytes().orElse(0) - regionBytes)
              : 0;
    }
  }

  /** Once it is closed. It needs no lock. */
  void throwFailure() {
    RuntimeException thrown = failure;
    failure = null;
    if (thrown instanceof OutOfBudgetException first
        && first.sufficientBytes().isPresent()
        && (first.limit() == OutOfBudgetException.Limit.DEVICE
            || first.limit() == OutOfBudgetException.Limit.SCOPE)) {
      throw forWholeLease(first);
    }
    if (thrown != null) {
      throw thrown;
    }
  }

  private OutOfBudgetException forWholeLease(OutOfBudgetException first) {
    long peak = isOfLiveBytes ? peakLiveBytes : peakNeededBytes;
    long margin = isOfLiveBytes ? 0 : (peak / MARGIN_DIVISOR) & -claim.root.rowBytes();
    long sufficient = Math.max(besideBytes + peak + margin, first.budgetBytes() + 1);
    String limit =
        first.limit() == OutOfBudgetException.Limit.DEVICE ? "device budget" : "scope's limit";
    return first
        .restate(peak)
        .sufficientBytes(sufficient)
        .remedy(
            "Give the library less at once; or else a %s of %s would do"
                .formatted(limit.replace("scope's ", ""), new ByteSize(sufficient).roundedUp()))
        .build(
            "The %s grew to %s, which the %s of %s could not hold"
                .formatted(
                    claim.view, new ByteSize(peak), limit, new ByteSize(first.budgetBytes())));
  }
}
