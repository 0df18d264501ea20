package dev.headroom.shard.internal;

import static java.util.function.Predicate.not;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.telemetry.internal.DeferredLog;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Decides what is gathered and when: the copies that a lease lacks, and then a window of those
 * expected next. When a lease closes has no say in that, so any thread may close one.
 */
final class Copies {
  private static final System.Logger LOG = DeferredLog.of(Copies.class);

  /** Bounds the work of each lease where many tiny ones would fit in the window. */
  private static final int MOST_LEASES_AHEAD = 64;

  /** Bounds the search for a bundle's members, and the tensors of its one lease. */
  private static final int MOST_LEASES_BUNDLED = 512;

  /** This share of the window is for the bundle. */
  private static final int BUNDLES_PER_WINDOW = 8;

  private static final int FEWEST_IN_A_BUNDLE = 16;

  private final Gather gather;
  private final Courier courier;
  private final Counters counters;
  private final Forecast<List<Part>> forecast = new Forecast<>();
  private Map<Part, Copy> window = new LinkedHashMap<>();
  private long windowBytes;
  private List<List<Part>> expected = List.of();

  /** Small copies from beyond the window, which came in one message to save a round trip each. */
  private final Map<Part, Copy> bundle = new LinkedHashMap<>();

  private long bundleBytes;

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

    expected = forecast.after(parts);
    for (Part part : parts) {
      Copy early = window.containsKey(part) ? window.get(part) : bundle.get(part);
      if (early != null && early.isUnused) {
        counters.prefetchesUsed.incrementAndGet();
      }
    }
    List<Copy> taken = hold(parts, window);
    Map<Part, Copy> reusable = new HashMap<>(window);
    for (Copy copy : taken) {
      copy.isUnused = false;
      reusable.put(copy.part, copy);
    }
    moveWindow(ahead(), reusable);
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
    if (copies.stream().allMatch(copy -> copy.isBundled)) {
      // Not worth a wait. The local store still keeps their memory for the kernels.
      release(copies);
      return;
    }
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
    drop(window, part::overlaps);
    drop(bundle, part::overlaps);
  }

  void endPass() {
    drop(window, _ -> true);
    drop(bundle, _ -> true);
    expected = List.of();
    changing.clear();
    forecast.endPass();
    sizeWindow();
  }

  private void sizeWindow() {
    long passBytes =
        forecast.order().stream().flatMap(List::stream).mapToLong(Part::byteSize).sum();
    Limits limits = gather.limits();
    long aheadBytes =
        Math.min(limits.prefetchBytes(), Math.ceilDiv(passBytes, limits.prefetchDivisor()));
    bundleBytes = Math.min(limits.bucketBytes(), aheadBytes / BUNDLES_PER_WINDOW);
    windowBytes = aheadBytes - bundleBytes;
  }

  /** The last lease may pass the window's size, so that a small one never hides a large one. */
  private Set<Part> ahead() {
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

  private void drop(Map<Part, Copy> held, Predicate<Part> unwanted) {
    List<Copy> copies = held.values().stream().filter(copy -> unwanted.test(copy.part)).toList();
    for (Copy copy : copies) {
      held.remove(copy.part);
      counters.prefetchesWasted.addAndGet(copy.isUnused ? 1 : 0);
    }
    release(copies);
  }

  /** Adds a holder to each part's copy, and starts gathering those that are not known. */
  private List<Copy> hold(List<Part> parts, Map<Part, Copy> known) {
    List<Copy> held = new ArrayList<>();
    for (Part part : parts) {
      Copy copy = known.get(part);
      if (copy == null && isSmall(part) && !bundle.containsKey(part)) {
        refillBundle(parts.subList(held.size(), parts.size()));
      }
      if (copy == null && bundle.containsKey(part)) {
        // The bundle's hold passes to the caller.
        held.add(bundle.remove(part));
      } else {
        held.add(copy != null ? copy : startGathering(part));
        held.getLast().holders.incrementAndGet();
      }
    }
    return held;
  }

  private boolean isSmall(Part part) {
    return part.byteSize() < bundleBytes / FEWEST_IN_A_BUNDLE;
  }

  /** Gathers the small parts that are due, the first of which is needed, with those that follow. */
  private void refillBundle(List<Part> due) {
    Set<Part> members = new LinkedHashSet<>(List.of(due.getFirst()));
    long bytes = due.getFirst().byteSize();
    Stream<Part> later = expected.stream().limit(MOST_LEASES_BUNDLED).flatMap(List::stream);
    for (Part part : Stream.concat(due.stream(), later).filter(this::isSmall).toList()) {
      if (bytes + part.byteSize() > bundleBytes) {
        break;
      }
      if (!window.containsKey(part) && isSteady(part) && members.add(part)) {
        bytes += Math.max(Limits.LEAST_TENSOR_BYTES, part.byteSize());
      }
    }
    drop(bundle, not(members::contains));
    List<Copy> fresh =
        members.stream()
            .filter(not(bundle::containsKey))
            .map(part -> new Copy(part, gather.workspace(), true))
            .toList();
    fresh.forEach(Copy::watchShard);
    CompletableFuture<?> filled = courier.send(() -> gather.fillTogether(fresh));
    for (Copy copy : fresh) {
      copy.filled = filled;
      copy.holders.incrementAndGet();
      bundle.put(copy.part, copy);
    }
  }

  private Copy startGathering(Part part) {
    Copy copy = new Copy(part, gather.workspace(), false);
    copy.watchShard();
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
