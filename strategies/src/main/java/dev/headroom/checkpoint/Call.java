package dev.headroom.checkpoint;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** One call of a stage: what it is given, and what it creates. */
final class Call implements StageRun {
  /** What the pass gives a call. */
  record Given(
      String stageName,
      Step.Op op,
      long seed,
      boolean isRecomputation,
      Tensor input,
      @Nullable Tensor outputGradient,
      Map<String, Tensor> record) {}

  private final Given given;
  private final Holdings holdings;
  private final BiConsumer<Call, Long> makeRoom;
  private final List<Tensor> created = new ArrayList<>();
  private long peakCreatedBytes;
  private boolean ended;

  Call(Given given, Holdings holdings, BiConsumer<Call, Long> makeRoom) {
    this.given = given;
    this.holdings = holdings;
    this.makeRoom = makeRoom;
  }

  String stageName() {
    return given.stageName();
  }

  /** The most that it held at once of what it created. */
  long peakCreatedBytes() {
    return peakCreatedBytes;
  }

  /** Everything that the stage may be using. */
  List<Tensor> tensors() {
    List<Tensor> all = new ArrayList<>(created);
    all.addAll(given.record().values());
    all.add(given.input());
    Optional.ofNullable(given.outputGradient()).ifPresent(all::add);
    return all;
  }

  @Override
  public Tensor input() {
    return given.input();
  }

  @Override
  public long seed() {
    return given.seed();
  }

  @Override
  public boolean isRecomputation() {
    return given.isRecomputation();
  }

  @Override
  public boolean isRecording() {
    return given.op() == Step.Op.RECORD;
  }

  @Override
  public Tensor tensor(String name, ElementType type, Shape shape) {
    requireState(!ended, "create a tensor after its call has ended");
    holdings.forgetClosed(tensors());
    created.removeIf(tensor -> !holdings.contains(tensor));
    makeRoom.accept(this, type.byteSize(shape));
    Tensor tensor = holdings.create(stageName() + "/" + name, type, shape);
    created.add(tensor);
    peakCreatedBytes =
        Math.max(peakCreatedBytes, created.stream().mapToLong(Tensor::byteSize).sum());
    return tensor;
  }

  @Override
  public void save(String name, Tensor tensor) {
    requireState(!ended && given.op() != Step.Op.BACKWARD, "save outside its forward pass");
    requireOwn(tensor, "saved", "; the backward pass is given the input again");
    if (isRecording()) {
      if (given.record().putIfAbsent(name, tensor) != null) {
        throw new IllegalArgumentException(
            "Stage '%s' saved two tensors as '%s'".formatted(stageName(), name));
      }
      holdings.hold(tensor);
    }
  }

  @Override
  public Tensor saved(String name) {
    requireState(given.op() == Step.Op.BACKWARD, "read its record outside its backward pass");
    Tensor tensor = given.record().get(name);
    if (tensor == null) {
      throw new IllegalArgumentException(
          "Stage '%s' saved nothing as '%s'; it saved %s"
              .formatted(stageName(), name, given.record().keySet()));
    }
    return tensor;
  }

  @Override
  public Tensor outputGradient() {
    Tensor gradient = given.outputGradient();
    requireState(gradient != null, "have an output's gradient, as the last or going forward");
    return Objects.requireNonNull(gradient);
  }

  /** Takes a hold on what the stage returned. */
  Tensor keep(@Nullable Tensor result) {
    if (result == null) {
      throw new IllegalArgumentException(
          "Stage '%s' returned null from its %s step".formatted(stageName(), given.op()));
    }
    if (given.op() != Step.Op.BACKWARD) {
      requireOwn(result, "returned", "");
      given.record().values().forEach(saved -> requireOwn(saved, "saved", ""));
    } else if (result.equals(given.input()) || !holdings.contains(result)) {
      requireOwn(result, "returned", "");
    }
    holdings.hold(result);
    return result;
  }

  /** Closes what it created and no one else holds. */
  void end() {
    ended = true;
    holdings.forgetClosed(tensors());
    created.forEach(holdings::release);
  }

  private void requireOwn(Tensor tensor, String verb, String hint) {
    if (!created.contains(tensor) || !holdings.contains(tensor)) {
      throw new IllegalArgumentException(
          "Stage '%s' %s the tensor '%s', which is not an open one that StageRun.tensor made in this call%s"
              .formatted(stageName(), verb, tensor.name(), hint));
    }
  }

  private void requireState(boolean condition, String action) {
    if (!condition) {
      throw new IllegalStateException("Stage '%s' cannot %s".formatted(stageName(), action));
    }
  }
}
