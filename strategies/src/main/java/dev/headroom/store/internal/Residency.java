package dev.headroom.store.internal;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Policy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * The windows of one eviction priority, in order of use. Under the lock.
 *
 * <p>Caffeine's size bound is neither strict nor LRU, so the cache has none, and never evicts by
 * itself. Expiry after access, on a clock that stands still, is what keeps the order.
 */
final class Residency {
  /** Caffeine drops reads once its buffer of 16 is full, so it is drained before that. */
  private static final int TOUCHES_PER_DRAIN = 12;

  private final Cache<Window, Window> cache =
      Caffeine.newBuilder()
          .expireAfterAccess(Duration.ofDays(1))
          .ticker(() -> 0)
          .executor(Runnable::run)
          .build();
  private final Policy.FixedExpiration<Window, Window> order =
      cache.policy().expireAfterAccess().orElseThrow();
  private int undrained;

  boolean isEmpty() {
    return cache.asMap().isEmpty();
  }

  void add(Window window) {
    cache.put(window, window);
    undrained = 0;
  }

  void remove(Window window) {
    cache.invalidate(window);
    undrained = 0;
  }

  void touch(Window window) {
    var _ = cache.getIfPresent(window);
    if (++undrained >= TOUCHES_PER_DRAIN) {
      cache.cleanUp();
      undrained = 0;
    }
  }

  List<Window> oldest(Predicate<Window> eligible, long limit) {
    return order.oldest(all -> all.map(Map.Entry::getKey).filter(eligible).limit(limit).toList());
  }

  List<Window> youngest(Predicate<Window> eligible, long limit) {
    return order.youngest(all -> all.map(Map.Entry::getKey).filter(eligible).limit(limit).toList());
  }
}
