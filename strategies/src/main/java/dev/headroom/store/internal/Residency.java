package dev.headroom.store.internal;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Policy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The windows of one eviction priority, in order of use. Under the lock.
 *
 * <p>Caffeine's size bound is neither strict nor LRU, so the cache has none, and never evicts by
 * itself. Expiry after access, on a clock that stands still, is what keeps the order. Only a
 * window's last use matters, so uses reach the cache when the order is asked for.
 */
final class Residency {
  private static final int LEAST_BATCH = 1024;

  private final Cache<Window, Window> cache =
      Caffeine.newBuilder()
          .expireAfterAccess(Duration.ofDays(1))
          .ticker(() -> 0)
          .executor(Runnable::run)
          .build();
  private final Policy.FixedExpiration<Window, Window> order =
      cache.policy().expireAfterAccess().orElseThrow();
  private final List<Window> touched = new ArrayList<>();
  private long touchCount;

  boolean isEmpty() {
    return cache.asMap().isEmpty();
  }

  void add(Window window) {
    cache.put(window, window);
    window.pendingTouch = 0;
    touch(window);
    // Windows that came and went must not pile up while no one asks for the order.
    if (touched.size() > 2 * cache.estimatedSize() + LEAST_BATCH) {
      passOnTouches();
    }
  }

  void remove(Window window) {
    cache.invalidate(window);
  }

  void touch(Window window) {
    if (window.pendingTouch == 0) {
      touched.add(window);
    }
    window.pendingTouch = ++touchCount;
  }

  private void passOnTouches() {
    touched.removeIf(window -> window.dropped || window.residency != this);
    touched.sort(Comparator.comparingLong(window -> window.pendingTouch));
    for (Window window : touched) {
      window.pendingTouch = 0;
      var _ = cache.getIfPresent(window);
      // Caffeine buffers reads, and drops them when the buffer is full.
      cache.cleanUp();
    }
    touched.clear();
  }

  /** Up to so many eligible windows from each end of the order, oldest first. */
  List<Window> ends(Predicate<Window> eligible, int perEnd) {
    if (cache.estimatedSize() <= 2L * perEnd) {
      List<Window> found = all();
      found.removeIf(eligible.negate());
      return found;
    }
    passOnTouches();
    Function<Stream<Policy.CacheEntry<Window, Window>>, List<Window>> first =
        entries -> entries.map(Map.Entry::getKey).filter(eligible).limit(perEnd).toList();
    Set<Window> found = new LinkedHashSet<>(order.oldest(first));
    if (found.size() == perEnd) {
      found.addAll(order.youngest(first).reversed());
    }
    return new ArrayList<>(found);
  }

  /** A copy of the list of its windows, oldest first. */
  List<Window> all() {
    passOnTouches();
    List<Window> found = new ArrayList<>();
    return order.oldest(
        entries -> {
          entries.forEach(entry -> found.add(entry.getKey()));
          return found;
        });
  }
}
