package dev.headroom.store.internal;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.pool.internal.Reclaimer;
import dev.headroom.telemetry.internal.Census;
import java.util.Collection;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Gives the pool the store's device memory when a buffer needs it. */
record StoreReclaimer(Mechanisms with, Collection<TensorScope> scopes) implements Reclaimer {
  @Override
  public <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt) {
    Patience request = new Patience(with.tiers.monitor, Long.MAX_VALUE);
    Supplier<OutOfBudgetException> shortage =
        () -> with.tiers.device.pool.shortages.onDevice("a buffer", new long[] {byteSize});
    try (var _ = with.tiers.monitor.enter()) {
      try {
        Evictor.Round round = with.evictor.round(_ -> true, true);
        T result = attempt.get();
        while (result == null
            && (round.evictOrWait()
                || with.admission.awaitDeviceMemory(request, byteSize, shortage))) {
          result = attempt.get();
        }
        return result;
      } finally {
        with.admission.stopWaiting(request);
      }
    }
  }

  @Override
  public void countResident(Census census) {
    try (var _ = with.tiers.monitor.enter()) {
      with.tiers.shortages.countResident(_ -> true, census);
      census.notes.addAll(with.admission.describeHolders(DeviceGrant.class::isInstance));
    }
  }

  @Override
  public void countScope(long scopeId, Census census) {
    try (var _ = with.tiers.monitor.enter()) {
      for (TensorScope scope : scopes) {
        if (scope.subject().scopeId() == scopeId) {
          for (Entry entry : scope.entries()) {
            census.addTensor(entry.subject, entry.byteSize);
            census.leasedBytes += entry.isClaimed() ? entry.byteSize : 0;
          }
        }
      }
    }
  }
}
