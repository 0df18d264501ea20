package dev.headroom.pool.internal.layout;

import dev.headroom.api.Allocator;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Capabilities;
import dev.headroom.pool.Lifetime;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Packs a {@link Skyline} again and again, each time raising the priority of the buffers that ended
 * up on top, and keeps the best result. It asks the allocator for its traits alone.
 */
public final class Solver {
  private static final int MOST_ATTEMPTS = 2000;

  /** Over all attempts, which is a second or two of work. */
  private static final int MOST_PLACEMENTS = 1_000_000;

  /** A layout within one part in this many of the live bytes is not worth improving. */
  private static final int CLOSE_ENOUGH = 1000;

  /** When rounding adds over one part in this many, arenas that it does not round are tried. */
  private static final int TOLERABLE_ROUNDING = 64;

  /** A buffer that reaches the end of a ledge leaves no sliver there that nothing can fill. */
  private static final double EDGE_BONUS = 30;

  /** How far from the live bytes to the best top so far a buffer may reach, and not be promoted. */
  private static final double TOLERATED_EXCESS = 0.8;

  private static final double MOST_PROMOTION = 0.5;

  private final Problem problem;
  private final Allocator allocator;

  private Solver(Problem problem, Allocator allocator) {
    this.problem = problem;
    this.allocator = allocator;
  }

  public static Solution solve(List<Lifetime> lifetimes, Allocator allocator, Duration timeLimit) {
    long start = System.nanoTime();
    long nanos = nanos(timeLimit);
    Capabilities traits = allocator.capabilities();
    long unit = traits.subAllocation() ? traits.alignment() : 1;
    long largest = Math.min(traits.largestBufferBytes(), Problem.MOST_BYTES) & -unit;
    Problem problem = new Problem(lifetimes, unit);
    if (problem.largestSize > largest) {
      throw new IllegalArgumentException(
          "This device allocates at most %s at once, so split the buffer of %s"
              .formatted(new ByteSize(largest), new ByteSize(problem.largestSize)));
    }
    Solver solver = new Solver(problem, allocator);
    return traits.subAllocation() && problem.count > 0
        ? solver.search(largest, unit, start, nanos)
        : solver.wholeArenas();
  }

  /** Checks a time limit, and returns its length. */
  public static long nanos(Duration timeLimit) {
    if (timeLimit.isNegative()) {
      throw new IllegalArgumentException("A time limit cannot be negative: " + timeLimit);
    }
    return TimeUnit.NANOSECONDS.convert(timeLimit);
  }

  private Solution search(long largest, long unit, long start, long nanos) {
    Skyline skyline = new Skyline(problem);
    double[] priorities = new double[problem.count];
    Arrays.setAll(priorities, i -> (double) problem.size[i] * (problem.end[i] - problem.first[i]));
    // Without the bonus, which suits the nested lifetimes of most programs.
    Solution best = cut(skyline.pack(priorities, 1, largest), largest);
    long stride = strideAfter(best, largest, unit);
    boolean done = stride == largest && isCloseEnough(best);
    int attempts = Math.min(MOST_ATTEMPTS, MOST_PLACEMENTS / problem.count);
    Random random = new Random(0);
    long lowestTop = Long.MAX_VALUE;
    for (int i = 0; i < attempts && !done && System.nanoTime() - start < nanos; i++) {
      Solution next = cut(skyline.pack(priorities, EDGE_BONUS, stride), stride);
      best = next.byteSize() < best.byteSize() ? next : best;
      done = isCloseEnough(next);
      long top = IntStream.range(0, problem.count).mapToLong(next::end).max().orElseThrow();
      lowestTop = Math.min(lowestTop, top);
      double tolerated = problem.peak + TOLERATED_EXCESS * (double) (lowestTop - problem.peak);
      for (int buffer = 0; buffer < problem.count; buffer++) {
        if ((double) next.end(buffer) > tolerated) {
          priorities[buffer] *= 1 + MOST_PROMOTION * random.nextDouble();
        }
      }
    }
    return best;
  }

  private boolean isCloseEnough(Solution solution) {
    return solution.extent() - problem.peak <= problem.peak / CLOSE_ENOUGH;
  }

  /** The arena size to search with. CUDA takes 2 MiB for 1.1 MiB, but not for 1 and then 0.1. */
  private long strideAfter(Solution first, long largest, long unit) {
    long extent = first.extent();
    if (extent > largest || first.byteSize() - extent <= extent / TOLERABLE_ROUNDING) {
      return largest;
    }
    long cheaper = 0;
    for (long dearer = extent; dearer - cheaper > 1; ) {
      long middle = (cheaper + dearer) / 2;
      if (allocator.roundedSize(middle) < first.byteSize()) {
        cheaper = middle;
      } else {
        dearer = middle;
      }
    }
    return (cheaper & -unit) >= problem.largestSize ? cheaper & -unit : largest;
  }

  private Solution cut(long[] offsets, long stride) {
    long arenas = Arrays.stream(offsets).max().orElseThrow() / stride + 1;
    long[] starts = LongStream.range(0, arenas).map(arena -> arena * stride).toArray();
    return new Solution(problem, allocator, offsets, starts);
  }

  /** For a device that cannot sub-allocate: buffers of one size take turns in an arena of it. */
  private Solution wholeArenas() {
    long[] offsets = new long[problem.count];
    LongStream.Builder starts = LongStream.builder();
    long top = 0;
    Map<Long, PriorityQueue<Integer>> latestUsers = new HashMap<>();
    for (int i = 0; i < problem.count; i++) {
      PriorityQueue<Integer> users =
          latestUsers.computeIfAbsent(
              problem.size[i],
              _ -> new PriorityQueue<>(Comparator.comparingInt(user -> problem.end[user])));
      if (!users.isEmpty() && problem.end[users.element()] <= problem.first[i]) {
        offsets[i] = offsets[users.remove()];
      } else {
        offsets[i] = top;
        starts.add(top);
        top += problem.size[i];
      }
      users.add(i);
    }
    return new Solution(problem, allocator, offsets, starts.build().toArray());
  }
}
