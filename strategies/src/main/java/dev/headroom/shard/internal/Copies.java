package dev.headroom.shard.internal;

import static java.util.function.Predicate.not;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Decides what is gathered and when: the copies that a lease lacks, and then a window of those
 * expected next. When a lease closes has no say in that, so any thread may close one.
 */
final class Copies {
  private static final System.Logger LOG = System.getLogger(Copies.class.getName());

  /** Bounds the work of each lease where many tiny ones would fit in the window. */
  private static final int MOST_LEASES_AHEAD = 64;

  private final Gather gather;
  private final Courier courier;
  private final Counters counters;
  private final Forecast<List<Part>> forecast = new Forecast<>();
  private Map<Part, Copy> window = new LinkedHashMap<>();
  private long windowBytes;

  /** What has been reduced in this pass. Its owners may be updating it, so it is not prefetched. */
  private final Map<Part.Whole, Set<Part>> changing = new HashMap<>();

  Copies(Gather gather) {
    this.gather = gather;
    courier = gather.courier();
    counters = gather.counters();
  }

  void expect(List<List<Part>> leases) {
    forecast.expect(leases);
    sizeWindow();
  }

  /** Returns a copy of each part, perhaps not filled yet. The caller must release them. */
  List<Copy> take(List<Part> parts) {

    Map<Part, Copy> known = window;
    List<Copy> taken = hold(parts, known);
    for (Copy copy : taken) {
      if (known.containsKey(copy.part) && copy.isUnused) {
        counters.prefetchesUsed.incrementAndGet();
      }
      copy.isUnused = false;
    }
    Map<Part, Copy> reusable = new HashMap<>(known);
    taken.forEach(copy -> reusable.put(copy.part, copy));
    moveWindow(ahead(forecast.after(parts)), reusable);
    return taken;
  }

  /** Lets go of copies that no kernel has read. */
  void release(Collection<Copy> copies) {
    if (!copies.isEmpty()) {
      courier.tidy(() -> copies.forEach(copy -> copy.release(counters)));
    }
  }

  /**
   * Lets go of copies once a stream's work so far has finished. The courier waits for that, which
   * keeps gathering from running more than a window ahead of the device.
   */
  void releaseAfter(DeviceStream stream, Collection<Copy> copies) {
    try {
      DeviceEvent done = stream.device().newEvent();
      try {
        done.record(stream);
      } finally {
        courier.tidy(() -> awaitAndClose(done));
      }
    } finally {
      release(copies);
    }
  }

  void beginChange(Part part) {
    changing.computeIfAbsent(part.whole(), _ -> new HashSet<>()).add(part);
    List<Copy> outdated =
        window.values().stream().filter(copy -> copy.part.overlaps(part)).toList();
    outdated.forEach(copy -> window.remove(copy.part));
    drop(outdated);
  }

  void endPass() {
    moveWindow(List.of(), Map.of());
    changing.clear();
    forecast.endPass();
    sizeWindow();
  }

  private void sizeWindow() {
    long passBytes =
        forecast.order().stream().flatMap(List::stream).mapToLong(Part::byteSize).sum();
    Limits limits = gather.limits();
    windowBytes =
        Math.min(limits.prefetchBytes(), Math.ceilDiv(passBytes, limits.prefetchDivisor()));
  }

  /** The last lease may pass the window's size, so that a small one never hides a large one. */
  private Set<Part> ahead(List<List<Part>> expected) {
    Set<Part> chosen = new LinkedHashSet<>();
    long bytes = 0;
    for (int i = 0; i < Math.min(expected.size(), MOST_LEASES_AHEAD) && bytes < windowBytes; i++) {
      for (Part part : expected.get(i)) {
        if (isSteady(part) && chosen.add(part)) {
          bytes += part.byteSize();
        }
      }
    }
    return chosen;
  }

  private boolean isSteady(Part part) {
    return part.whole().isOpen()
        && changing.getOrDefault(part.whole(), Set.of()).stream().noneMatch(part::overlaps);
  }

  private void moveWindow(Collection<Part> parts, Map<Part, Copy> reusable) {
    Map<Part, Copy> next = new LinkedHashMap<>();
    for (Copy copy : hold(parts.stream().filter(reusable::containsKey).toList(), reusable)) {
      next.put(copy.part, copy);
    }
    // Wrong guesses make room before anything more is gathered.
    for (Copy copy : window.values()) {
      if (copy.isUnused && !next.containsKey(copy.part)) {
        counters.prefetchesWasted.incrementAndGet();
      }
    }
    release(List.copyOf(window.values()));
    window = next;
    for (Copy copy : hold(parts.stream().filter(not(next::containsKey)).toList(), Map.of())) {
      next.put(copy.part, copy);
    }
  }

  private void drop(List<Copy> copies) {
    counters.prefetchesWasted.addAndGet(copies.stream().filter(copy -> copy.isUnused).count());
    release(copies);
  }

  /** Adds a holder to each part's copy, and starts gathering those that are not known. */
  private List<Copy> hold(List<Part> parts, Map<Part, Copy> known) {
    List<Copy> held = new ArrayList<>();

    for (Part part : parts) {
      Copy copy = known.containsKey(part) ? known.get(part) : startGathering(part);
      copy.holders.incrementAndGet();
      held.add(copy);
    }
    return held;
  }

  private Copy startGathering(Part part) {
    Copy copy = new Copy(part, gather.workspace());
    copy.filled = courier.send(() -> gather.fill(copy));
    return copy;
  }

  private static void awaitAndClose(DeviceEvent event) {
    try (event) {
      event.synchronize();
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "Whoever uses the stream next will meet this too", e);
    }
  }
}
