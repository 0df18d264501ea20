package dev.headroom.store.plan;

import dev.headroom.space.Span;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a lease's ranges need of the device, before any rounding. */
public final class Demand {
  private final Frames frames;
  private final Set<Map.Entry<Body, Span>> seen = new HashSet<>();
  private final Map<Owner, long[]> ofLimited = new LinkedHashMap<>();
  private final List<Long> unpaidSizes = new ArrayList<>();
  private long unkeptBytes;
  private long unpaidBytes;

  public Demand(Frames frames) {
    this.frames = frames;
  }

  /** Adds a range, unless a duplicate's is the same. */
  public void add(Entry entry, Span span) {
    Frame frame = span.isEmpty() ? null : frames.serving(entry.body(), span);
    if (span.isEmpty()
        || (frame != null && frame.isKept())
        || !seen.add(Map.entry(entry.body(), span))) {
      return;
    }
    // Someone else's pin may pay for it already.
    add(entry.owner(), span.length(), frame != null && frame.isPinned() ? 0 : span.length());
  }

  /** Adds bytes of an owner's, of which some are not pinned yet. */
  public void add(Owner owner, long byteSize, long unpaid) {
    unkeptBytes = saturatedSum(unkeptBytes, byteSize);
    unpaidBytes = saturatedSum(unpaidBytes, unpaid);
    if (unpaid > 0) {
      unpaidSizes.add(unpaid);
    }
    if (owner.isLimited()) {
      long[] own = ofLimited.computeIfAbsent(owner, _ -> new long[2]);
      own[0] = saturatedSum(own[0], byteSize);
      own[1] = saturatedSum(own[1], unpaid);
    }
  }

  private static long saturatedSum(long a, long b) {
    return a + b < 0 ? Long.MAX_VALUE : a + b;
  }

  /** The bytes that it would pin, apart from frames that are kept. */
  public long unkeptBytes() {
    return unkeptBytes;
  }

  /** The sizes of the ranges that nothing holds on the device now. */
  public long[] unpaidSizes() {
    return unpaidSizes.stream().mapToLong(Long::longValue).toArray();
  }

  /** The scope whose limit it would pass, beside what is pinned. */
  public @Nullable Owner overdrawn() {
    for (Map.Entry<Owner, long[]> own : ofLimited.entrySet()) {
      Owner owner = own.getKey();
      if (own.getValue()[1] > owner.deviceLimit() - owner.keptBytes() - owner.pinnedBytes()) {
        return owner;
      }
    }
    return null;
  }

  /**
   * Whether eviction can make room now, can once pins have gone, or never can.
   *
   * @param capacity what the budget leaves beside buffers
   */
  public Verdict against(long capacity) {
    long unkept = capacity - frames.keptBytes();
    if ((unkeptBytes > 0 && unkeptBytes > unkept)
        || ofLimited.entrySet().stream()
            .anyMatch(
                own -> own.getValue()[0] > own.getKey().deviceLimit() - own.getKey().keptBytes())) {
      return Verdict.REFUSE;
    }
    return (unpaidBytes > 0 && unpaidBytes > unkept - frames.pinnedBytes()) || overdrawn() != null
        ? new Verdict.Wait(Verdict.Cause.PINS)
        : new Verdict.Ready(List.of());
  }
}
