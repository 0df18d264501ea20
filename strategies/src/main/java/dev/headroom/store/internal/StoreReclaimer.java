package dev.headroom.store.internal;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.pool.internal.Reclaimer;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Gives the pool the store's device memory when a buffer needs it. */
record StoreReclaimer(Mechanisms with) implements Reclaimer {
  @Override
  public <T> @Nullable T retry(long byteSize, Supplier<@Nullable T> attempt) {
    Object request = new Object();
    Supplier<OutOfBudgetException> shortage =
        () -> with.tiers.device.pool.shortage("a buffer", new long[] {byteSize});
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
        with.admission.stopStarving(request);
      }
    }
  }

  @Override
  public Map<String, Long> residentBytesByScope() {
    try (var _ = with.tiers.monitor.enter()) {
      return with.tiers.device.windows().stream()
          .collect(
              Collectors.toMap(
                  window -> window.scope.name(), window -> window.span.length(), Long::sum));
    }
  }
}
