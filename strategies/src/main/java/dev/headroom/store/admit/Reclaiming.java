package dev.headroom.store.admit;

import dev.headroom.api.Buffer;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.pool.internal.Reclaimer;
import dev.headroom.store.move.HostRoom;
import dev.headroom.telemetry.internal.Census;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Gives the pool the store's device memory when a buffer needs it. Its methods take the lock. */
public final class Reclaiming implements Reclaimer {
  /** Buffers that push tensors out twice within so many leases have room left for them. */
  private static final int REPEAT_LEASES = 1024;

  private final Core core;
  private final ObjLongConsumer<Census> scopes;
  private long lastAt = Integer.MIN_VALUE;

  /** Takes what adds the tensors of a scope, by its id, to a census. */
  public Reclaiming(Core core, ObjLongConsumer<Census> scopes) {
    this.core = core;
    this.scopes = scopes;
  }

  /** The pool's request, which stands in line with the leases. */
  private final class Recall<T> extends Ticket {
    private final long byteSize;
    private final Supplier<@Nullable T> attempt;
    private @Nullable T result;
    private boolean pushedOut;

    Recall(long byteSize, Supplier<@Nullable T> attempt) {
      super(new Claim[0]);
      this.byteSize = byteSize;
      this.attempt = attempt;
    }

    @Override
    Tier tier() {
      return Tier.DEVICE;
    }

    @Override
    boolean attempt() {
      result = core.monitor.unlockedGet(attempt);
      if (result == null && core.with.lending.keepsApart(byteSize)) {
        core.room.makeRoomApart(byteSize);
        result = core.monitor.unlockedGet(attempt);
      }
      if (result == null) {
        pushedOut = true;
        result = core.room.reclaim(byteSize, attempt);
      }
      // With no one to wait for, the pool words the refusal itself.
      return result != null || !core.open.othersHoldMemory(this);
    }

    @Override
    long weight() {
      return byteSize;
    }

    @Override
    long capacity() {
      return core.with.lending.capacityBytes(false) - core.frames.keptBytes();
    }

    @Override
    OutOfBudgetException shortage() {
      return core.pool.shortages.onDevice("a buffer", new long[] {byteSize});
    }
  }

  @Override
  public <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt) {
    Recall<T> buffer = new Recall<>(byteSize, attempt);
    boolean repeats;
    try (var _ = core.monitor.enter()) {
      long now = core.frames.now();
      repeats = now > lastAt && now - lastAt < REPEAT_LEASES;
      lastAt = now;
      core.admission.admit(buffer, Long.MAX_VALUE);
      core.admission.release(buffer);
    } catch (HostRoom.Full full) {
      try (var _ = core.monitor.enter()) {
        throw core.shortages.offDevice(full.byteSize());
      }
    }
    if (repeats && buffer.pushedOut && buffer.result instanceof Buffer) {
      core.with.lending.leaveRoomFor(byteSize);
    }
    return buffer.result;
  }

  @Override
  public void returnIdle() {
    try (var _ = core.monitor.enter()) {
      core.arenas.giveBack(_ -> true);
    }
  }

  @Override
  public boolean hasLeases() {
    return core.frames.pinnedBytes() > 0;
  }

  @Override
  public boolean hasWaiters() {
    return core.admission.isDeviceAwaited();
  }

  @Override
  public void countResident(Census census) {
    try (var _ = core.monitor.enter()) {
      core.shortages.countResident(census);
    }
  }

  @Override
  public void countScope(long scopeId, Census census) {
    try (var _ = core.monitor.enter()) {
      scopes.accept(census, scopeId);
    }
  }
}
