package dev.headroom.topology;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.topology.internal.assignment.Problem;
import dev.headroom.topology.internal.assignment.Search;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Assigns allocations to devices so as to cut the time of the copies between them, within every
 * budget. It touches no device, and the same calls give the same plan. One thread uses it.
 *
 * <p>A copy takes its link's latency, and its size over the link's bandwidth. Within a device it is
 * free. Frequencies are for any one unit of work, called a step, and may be fractions.
 *
 * <p>An allocation that was not added, or a negative size or frequency, throws {@link
 * IllegalArgumentException}, and a device that the topology lacks {@link
 * IndexOutOfBoundsException}.
 *
 * {@snippet :
 * Assignment<String> plan =
 *     new AssignmentPlanner<String>(group.measureTopology(), budgets)
 *         .allocation("embedding", 2L << 30, 0, 1)
 *         .allocation("cache", 1L << 30)
 *         .transfer("embedding", "cache", 4 << 20, 128)
 *         .plan();
 * }
 *
 * @param <K> what names an allocation
 */
public final class AssignmentPlanner<K> {
  /** What leaving a preferred device costs besides: too little to outweigh any real copy. */
  private static final double RELUCTANCE_SECONDS = 1e-15;

  /** Beyond any machine, and low enough that no sum overflows. */
  private static final long MOST_BYTES = 1L << 60;

  private static final double MOST_TIMES = 1e18;

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Item(int number, long byteSize, double[] accessSeconds, int preferred) {}

  private final Problem.Machine machine;
  private final int devices;
  private final Map<K, Item> items = new LinkedHashMap<>();
  private final List<Problem.Flow> flows = new ArrayList<>();
  private long totalBytes;

  /**
   * Starts with no allocations.
   *
   * @param budgets the bytes that the plan may use on each device
   * @throws IllegalArgumentException if a link is not measured, or a budget is missing
   */
  public AssignmentPlanner(Topology topology, List<ByteSize> budgets) {
    devices = topology.size();
    if (budgets.size() != devices) {
      throw new IllegalArgumentException(
          "%d devices need as many budgets, not %d".formatted(devices, budgets.size()));
    }
    double[][] latency = new double[devices][devices];
    double[][] secondsPerByte = new double[devices][devices];
    for (int from = 0; from < devices; from++) {
      for (int to = 0; to < devices; to++) {
        if (from != to) {
          PeerLink link = topology.link(from, to);
          if (link.bytesPerSecond().isEmpty()) {
            throw new IllegalArgumentException(
                "The speed from device %d to %d is unknown; measure the topology first"
                    .formatted(from, to));
          }
          latency[from][to] = link.latency().orElseThrow().toNanos() / 1e9;
          secondsPerByte[from][to] = 1 / link.bytesPerSecond().orElseThrow();
        }
      }
    }
    long[] bytes = budgets.stream().mapToLong(ByteSize::bytes).toArray();
    machine = new Problem.Machine(bytes, latency, secondsPerByte);
  }

  /**
   * Adds an allocation that may go anywhere.
   *
   * @throws IllegalArgumentException if the name is taken, or the size negative
   */
  public AssignmentPlanner<K> allocation(K name, long byteSize) {
    return add(name, byteSize, -1);
  }

  /**
   * Adds an allocation that a device {@linkplain #access accesses}. Even with no accesses, it goes
   * there unless another choice saves time.
   */
  public AssignmentPlanner<K> allocation(
      K name, long byteSize, int preferredDevice, double accessesPerStep) {
    checkTimes(accessesPerStep);
    return add(name, byteSize, Objects.checkIndex(preferredDevice, devices))
        .access(name, preferredDevice, accessesPerStep);
  }

  private AssignmentPlanner<K> add(K name, long byteSize, int preferred) {
    Objects.requireNonNull(name, "name");
    if (byteSize < 0 || byteSize > MOST_BYTES - totalBytes) {
      throw new IllegalArgumentException(
          "Allocation '%s' cannot have %d bytes: sizes add up to between 0 and 1 EiB"
              .formatted(name, byteSize));
    }
    Item item = new Item(items.size(), byteSize, new double[devices], preferred);
    if (items.putIfAbsent(name, item) != null) {
      throw new IllegalArgumentException("Allocation '%s' was added twice".formatted(name));
    }
    totalBytes += byteSize;
    return this;
  }

  /** Says how often a device needs all of an allocation, which is a copy if it lies elsewhere. */
  public AssignmentPlanner<K> access(K allocation, int device, double timesPerStep) {
    Item item = itemOf(allocation);
    Objects.checkIndex(device, devices);
    checkTimes(timesPerStep);
    for (int holder = 0; holder < devices; holder++) {
      item.accessSeconds()[holder] +=
          machine.seconds(holder, device, timesPerStep, timesPerStep * item.byteSize());
    }
    return this;
  }

  /** Says how often so many bytes go from one allocation to another. */
  public AssignmentPlanner<K> transfer(K from, K to, long byteSize, double timesPerStep) {
    int source = itemOf(from).number();
    int target = itemOf(to).number();
    checkTimes(timesPerStep);
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
    if (source != target) {
      flows.add(new Problem.Flow(source, target, timesPerStep, timesPerStep * byteSize));
    }
    return this;
  }

  /**
   * Searches, for a time in proportion to the allocations and transfers.
   *
   * @throws OutOfBudgetException if no assignment keeps the budgets, or none was found; the message
   *     says which
   */
  public Assignment<K> plan() {
    requireRoom();
    long[] sizes = items.values().stream().mapToLong(Item::byteSize).toArray();
    double[][] costs = items.values().stream().map(this::costsOf).toArray(double[][]::new);
    Search.Result result = Search.run(new Problem(machine, sizes, costs, flows));
    int[] chosen = result.assignment();
    if (chosen == null) {
      throw shortage(
          totalBytes,
          budgetBytes(),
          "%s the %d allocations, %s in all, into budgets of %s in all. Split the large ones, or raise a budget"
              .formatted(
                  result.isProven() ? "There is no way to pack" : "The search found no way to pack",
                  items.size(),
                  new ByteSize(totalBytes),
                  new ByteSize(budgetBytes())));
    }
    Map<K, Integer> byName = new LinkedHashMap<>();
    long[] bytes = new long[devices];
    items.forEach(
        (name, item) -> {
          byName.put(name, chosen[item.number()]);
          bytes[chosen[item.number()]] += item.byteSize();
        });
    double[][] seconds = items.values().stream().map(Item::accessSeconds).toArray(double[][]::new);
    double total = new Problem(machine, sizes, seconds, flows).cost(chosen);
    return new Assignment<>(byName, bytes, total, result.isProven());
  }

  private double[] costsOf(Item item) {
    double[] costs = item.accessSeconds().clone();
    for (int device = 0; device < devices && item.preferred() >= 0; device++) {
      costs[device] += device == item.preferred() ? 0 : RELUCTANCE_SECONDS;
    }
    return costs;
  }

  private void requireRoom() {
    long largest = Arrays.stream(machine.budgets()).max().orElseThrow();
    items.forEach(
        (name, item) -> {
          if (item.byteSize() > largest) {
            throw shortage(
                item.byteSize(),
                largest,
                "Allocation '%s' has %s, but the largest budget is %s. Split it, or raise a budget"
                    .formatted(
                        name, new ByteSize(item.byteSize()).roundedUp(), new ByteSize(largest)));
          }
        });
    if (totalBytes > budgetBytes()) {
      throw shortage(
          totalBytes,
          budgetBytes(),
          "The allocations have %s, but the budgets add up to %s. Raise them by at least %s"
              .formatted(
                  new ByteSize(totalBytes),
                  new ByteSize(budgetBytes()),
                  new ByteSize(totalBytes - budgetBytes()).roundedUp()));
    }
  }

  private long budgetBytes() {
    return Arrays.stream(machine.budgets())
        .reduce(0, (sum, budget) -> Math.min(MOST_BYTES, sum + Math.min(MOST_BYTES, budget)));
  }

  private static OutOfBudgetException shortage(long requested, long budget, String message) {
    return OutOfBudgetException.builder(OutOfBudgetException.Limit.DEVICE, requested, budget)
        .build(message);
  }

  private Item itemOf(K name) {
    Item item = items.get(name);
    if (item == null) {
      throw new IllegalArgumentException(
          "There is no allocation '%s'; add it before its accesses and transfers".formatted(name));
    }
    return item;
  }

  private static void checkTimes(double times) {
    if (Double.isNaN(times) || times < 0 || times > MOST_TIMES) {
      throw new IllegalArgumentException("A frequency lies between 0 and 1e18, not " + times);
    }
  }
}
