package dev.headroom.checkpoint;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import java.time.Duration;
import java.util.BitSet;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Carries out one pass's steps on tensors, keeping within a limit whatever the sizes turn out to
 * be.
 */
final class Pass {
  /**
   * How a pass treats its memory.
   *
   * @param isHard whether a stage that alone passes the limit fails, or is left to the store
   * @param recomputes whether what is in the way may be dropped and recomputed, or only offloaded
   */
  record Limit(long bytes, boolean isHard, boolean recomputes) {}

  private final List<Stage> stages;
  private final long seed;
  private final Limit limit;
  private final Holdings holdings;
  private final Measurements measurements;
  private final @Nullable Supplier<Duration> clock;
  private final NavigableMap<Integer, Tensor> outputs = new TreeMap<>();
  private final NavigableMap<Integer, Map<String, Tensor>> records = new TreeMap<>();
  private final BitSet hasRun = new BitSet();
  private @Nullable Tensor gradient;
  private long recomputedStages;

  /** With a clock, it times each stage. */
  Pass(
      List<Stage> stages,
      Tensor input,
      long seed,
      Limit limit,
      Holdings holdings,
      Measurements measurements,
      @Nullable Supplier<Duration> clock) {
    this.stages = stages;
    this.seed = seed;
    this.limit = limit;
    this.holdings = holdings;
    this.measurements = measurements;
    this.clock = clock;
    outputs.put(0, input);
  }

  long recomputedStages() {
    return recomputedStages;
  }

  void run(Step step) {
    int i = step.stage();
    switch (step.op()) {
      case FORWARD, RECORD -> forward(step.op(), i);
      case BACKWARD -> backward(i);
      case DROP -> holdings.release(outputs.remove(i));
      case OFFLOAD_OUTPUT -> holdings.offload(output(i), Tier.HOST);
      case SPILL_OUTPUT -> holdings.offload(output(i), Tier.DISK);
      case OFFLOAD_RECORD ->
          record(i).values().forEach(saved -> holdings.offload(saved, Tier.HOST));
      case FETCH_OUTPUT -> fetchIfRoom(List.of(output(i)));
      case FETCH_RECORD -> fetchIfRoom(record(i).values());
    }
  }

  private void forward(Step.Op op, int i) {
    Map<String, Tensor> record = new LinkedHashMap<>();
    Call call = begin(op, i, null, record);
    recomputedStages += hasRun.get(i) ? 1 : 0;
    hasRun.set(i);
    Tensor output = call.keep(timed(op, i, () -> stages.get(i - 1).forward(call)));
    call.end();
    outputs.put(i, output);
    if (op == Step.Op.RECORD) {
      records.put(i, record);
    }
    long saved = record.values().stream().distinct().mapToLong(Tensor::byteSize).sum();
    measurements.forward(i, output.byteSize(), saved, call.peakCreatedBytes(), call.isRecording());
  }

  private void backward(int i) {
    for (int held = outputs.floorKey(i - 1); held < i - 1; held++) {
      forward(Step.Op.FORWARD, held + 1);
    }
    if (!records.containsKey(i)) {
      forward(Step.Op.RECORD, i);
      holdings.release(outputs.remove(i));
    }
    Call call = begin(Step.Op.BACKWARD, i, gradient, record(i));
    Tensor result = timed(Step.Op.BACKWARD, i, () -> stages.get(i - 1).backward(call));
    Tensor next = i == 1 ? null : call.keep(result);
    call.end();
    holdings.release(gradient);
    gradient = next;
    dropRecord(i);
    measurements.backward(i, next == null ? 0 : next.byteSize(), call.peakCreatedBytes());
  }

  private Call begin(
      Step.Op op, int i, @Nullable Tensor outputGradient, Map<String, Tensor> record) {
    String name = stages.get(i - 1).name();
    if (i > 1 && !holdings.contains(output(i - 1))) {
      throw new IllegalStateException(
          "The input of stage '%s' was closed; leave that to the executor".formatted(name));
    }
    boolean again = op != Step.Op.BACKWARD && hasRun.get(i);
    long stageSeed = ChainExecutor.stageSeed(seed, i);
    Call call =
        new Call(
            new Call.Given(name, op, stageSeed, again, output(i - 1), outputGradient, record),
            holdings,
            this::makeRoom);
    for (Tensor needed : call.tensors()) {
      if (holdings.isAway(needed)) {
        makeRoom(call, needed.byteSize());
        holdings.fetch(needed);
      }
    }
    return call;
  }

  private <T extends @Nullable Object> T timed(Step.Op op, int i, Supplier<T> work) {
    if (clock == null) {
      return work.get();
    }
    Duration before = clock.get();
    T result = work.get();
    measurements.took(op, i, clock.get().minus(before));
    return result;
  }

  /** What is not fetched now is when its stage begins. */
  private void fetchIfRoom(Collection<Tensor> tensors) {
    for (Tensor tensor : tensors) {
      if (holdings.deviceBytes() + tensor.byteSize() <= limit.bytes()) {
        holdings.fetch(tensor);
      }
    }
  }

  private void makeRoom(Call call, long bytes) {
    if (holdings.deviceBytes() + bytes <= limit.bytes()) {
      return;
    }
    List<Tensor> inUse = call.tensors();
    while (holdings.deviceBytes() + bytes > limit.bytes()) {
      if (!(limit.recomputes() && dropOldestRecord(inUse)) && !offloadOldest(inUse)) {
        if (limit.isHard()) {
          throw tooLarge(call, bytes);
        }
        return;
      }
    }
  }

  private boolean dropOldestRecord(List<Tensor> inUse) {
    Optional<Integer> oldest =
        records.entrySet().stream()
            .filter(
                entry ->
                    !entry.getValue().isEmpty()
                        && Collections.disjoint(entry.getValue().values(), inUse))
            .map(Map.Entry::getKey)
            .findFirst();
    oldest.ifPresent(this::dropRecord);
    return oldest.isPresent();
  }

  private boolean offloadOldest(List<Tensor> inUse) {
    Optional<Tensor> oldest =
        Stream.concat(
                records.values().stream().flatMap(record -> record.values().stream()),
                outputs.values().stream())
            .filter(tensor -> holdings.isOnDevice(tensor) && !inUse.contains(tensor))
            .findFirst();
    try {
      oldest.ifPresent(tensor -> holdings.offload(tensor, Tier.HOST));
      return oldest.isPresent();
    } catch (OutOfBudgetException noRoomBelow) {
      if (limit.recomputes() && dropClosestOutput(inUse)) {
        return true;
      }
      throw noRoomBelow;
    }
  }

  /** Keeps the outputs that are left evenly spread, so that none is far to recompute. */
  private boolean dropClosestOutput(List<Tensor> inUse) {
    Optional<Integer> closest =
        outputs.keySet().stream()
            .filter(i -> holdings.isOnDevice(output(i)) && !inUse.contains(output(i)))
            .min(
                Comparator.comparingInt(
                    i ->
                        Objects.requireNonNullElse(outputs.higherKey(i), i) - outputs.lowerKey(i)));
    closest.ifPresent(i -> holdings.release(outputs.remove(i)));
    return closest.isPresent();
  }

  private OutOfBudgetException tooLarge(Call call, long bytes) {
    return OutOfBudgetException.builder(OutOfBudgetException.Limit.DEVICE, bytes, limit.bytes())
        .build(
            "Stage '%s' alone needs %s or more, and the budget for activations is %s; raise it, or split the stage"
                .formatted(
                    call.stageName(),
                    new ByteSize(holdings.deviceBytes() + bytes).roundedUp(),
                    new ByteSize(limit.bytes())));
  }

  private void dropRecord(int i) {
    record(i).values().forEach(holdings::release);
    records.remove(i);
  }

  private Tensor output(int i) {
    return Objects.requireNonNull(outputs.get(i));
  }

  private Map<String, Tensor> record(int i) {
    return Objects.requireNonNull(records.get(i));
  }
}
