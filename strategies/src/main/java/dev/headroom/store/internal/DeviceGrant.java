package dev.headroom.store.internal;

import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.pool.internal.Fence;
import dev.headroom.pool.internal.Timeline;
import dev.headroom.store.EvictionPolicy;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** A lease on the device: placing, filling and ordering its tensors, and noting their last use. */
final class DeviceGrant extends Grant implements Lease {
  private static final System.Logger LOG = System.getLogger(DeviceGrant.class.getName());

  private final Mechanisms with;
  private final Tiers tiers;
  private final Timeline timeline;

  DeviceGrant(Mechanisms with, Timeline timeline, List<Request.Wish> wishes) {
    super(wishes);
    this.with = with;
    tiers = with.tiers;
    this.timeline = timeline;
  }

  @Override
  public DeviceStream stream() {
    return timeline.stream();
  }

  @Override
  public DeviceMemory memory(Tensor tensor) {
    Claim claim = claims[indexOf(tensor)];
    return claim.slice != null ? claim.slice : window(claim).memory();
  }

  @Override
  public void close() {
    if (closed) {
      return;
    }
    Fence lastUse = null;
    try {
      lastUse = timeline.mark();
    } finally {
      finish(lastUse != null ? lastUse : Link.soFar(timeline));
    }
  }

  private void finish(Fence lastUse) {
    try (var _ = tiers.monitor.enter()) {
      if (closed) {
        return;
      }
      closed = true;
      for (Claim claim : claims) {
        Window window = window(claim);
        if (claim.isExclusive()) {
          window.written = lastUse.and(window.written);
        } else {
          window.read = lastUse.and(window.read);
        }
      }
      with.admission.release(this);
    }
  }

  @Override
  boolean prepare() {
    requireContents();
    int hits = 0;
    for (Claim claim : claims) {
      if (claim.isExclusive()) {
        with.writePreparation.unshare(claim.entry(), with.slowForCaller);
      }
      hits += tiers.device.serving(claim.tensor) != null ? 1 : 0;
    }
    if (!with.placer.place(claims, timeline)) {
      return false;
    }
    fill();
    order();
    handOver();
    try {
      lookAhead(hits < claims.length);
    } catch (RuntimeException e) {
      // The lease stands. A fault that matters will meet whoever needs those tensors.
      LOG.log(System.Logger.Level.WARNING, "Could not move tensors ahead of time", e);
    }
    tiers.device.counters.hits += hits;
    tiers.device.counters.misses += claims.length - hits;
    return true;
  }

  /** Returns once every claim is ready at the same moment, with the lock held since. */
  private void fill() {
    for (Claim claim : claims) {
      window(claim).failure = null;
    }
    while (true) {
      boolean loading = false;
      for (Claim claim : claims) {
        Window window = window(claim);
        if (claim.needsContents() && window.missing.overlaps(claim.span())) {
          if (window.failure != null) {
            throw window.failure;
          }
          with.loader.fill(window, claim.span(), timeline);
          loading |= window.missing.overlaps(claim.span());
        }
      }
      if (loading) {
        tiers.monitor.awaitWorkers(tiers.pages.disk);
      } else if (isolateWrites()) {
        return;
      }
    }
  }

  private boolean isolateWrites() {
    for (Claim claim : claims) {
      if (claim.isExclusive()
          && !with.writePreparation.isolate(claim.storage(), claim.span(), with.slowForCaller)) {
        return false;
      }
    }
    return true;
  }

  private void order() {
    for (Claim claim : claims) {
      Window window = window(claim);
      window.written.hold(timeline);
      if (claim.isExclusive()) {
        window.read.hold(timeline);
      }
      Span span = claim.span();
      if (window.span.length() != span.length()) {
        claim.slice = window.memory().slice(span.start() - window.span.start(), span.length());
      }
    }
  }

  // This lease's kernels are not enqueued yet, so transfers started now run beside them.
  private void lookAhead(boolean missed) {
    EvictionPolicy.Use[] uses = new EvictionPolicy.Use[claims.length];
    for (int i = 0; i < uses.length; i++) {
      uses[i] = claims[i].tensor.use(claims[i].access);
    }
    with.outlook.leased(timeline, Arrays.asList(uses));
    if (missed) {
      for (Claim claim : claims) {
        with.prefetcher.fetchGroup(claim.entry());
      }
    }
    if (with.outlook.isAwake()) {
      with.prefetcher.fetchExpected(timeline);
      with.evictor.cleanAhead();
    }
  }

  private void handOver() {
    DeviceTier device = tiers.device;
    device.now++;
    for (Claim claim : claims) {
      Window window = window(claim);
      if (claim.isExclusive()) {
        device.noteWrite(window, claim.span());
      }
      device.prefetchesUsed += window.prefetchedUnused ? 1 : 0;
      window.prefetchedUnused = false;
      window.awaitedUntil = 0;
      window.busyAt = device.now;
      device.touch(window, claim.tensor);
      tiers.storages.leasedOnDevice(claim.entry());
    }
  }

  @Override
  void letGo() {
    with.placer.unpin(claims);
  }

  @Override
  boolean competesWith(Grant other) {
    return other instanceof DeviceGrant && with.placer.couldEverFit(claims);
  }

  @Override
  OutOfBudgetException shortage() {
    TensorScope scope = with.placer.overdrawnScope(claims);
    if (scope != null) {
      long own =
          Arrays.stream(claims)
              .filter(claim -> claim.entry().scope == scope)
              .mapToLong(claim -> claim.span().length())
              .sum();
      return scope.deviceShortage(toString(), own);
    }
    long[] sizes = Arrays.stream(claims).mapToLong(claim -> claim.span().length()).toArray();
    return tiers.device.pool.shortage(toString(), sizes);
  }

  private static Window window(Claim claim) {
    return Objects.requireNonNull(claim.window);
  }
}
