package dev.headroom.gpt2;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.gpt2.kernel.AdamW;
import dev.headroom.safetensors.Save;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * One step of AdamW. Stages call it as soon as a gradient is whole, so that few gradients exist at
 * once, and the traffic of its state hides behind the backward pass.
 *
 * @param state holds each parameter's mean and variance from step to step
 */
record Optimizer(Scope state, AdamW step) {
  // PyTorch's names, which saves use too.
  private static final String MEAN = ".exp_avg";
  private static final String VARIANCE = ".exp_avg_sq";

  /** Creates every parameter's mean and variance: zeros, or backed by a save. */
  static List<Tensor> createState(Scope state, List<Tensor> parameters, @Nullable Save save) {
    List<Tensor> moments = new ArrayList<>();
    for (Tensor parameter : parameters) {
      for (String name : List.of(parameter.name() + MEAN, parameter.name() + VARIANCE)) {
        ElementType type = parameter.elementType();
        Shape shape = parameter.shape();
        moments.add(
            save == null
                ? state.tensor(name, type, shape)
                : state.tensor(
                    name,
                    type,
                    shape,
                    save.state().require(StoredParameters.PREFIX + name, type, shape).source()));
      }
    }
    return moments;
  }

  void update(Plan plan, Tensor... parameters) {
    for (Tensor parameter : parameters) {
      update(plan, parameter, plan.parameterGradient(parameter), UnaryOperator.identity());
    }
  }

  void update(Plan plan, Tile tile) {
    update(plan, tile.table(), tile.gradient(plan), tile::rowsOf);
  }

  private void update(Plan plan, Tensor whole, Tensor gradient, UnaryOperator<Tensor> part) {
    Tensor parameter = part.apply(whole);
    Tensor mean = part.apply(state.find(whole.name() + MEAN).orElseThrow());
    Tensor variance = part.apply(state.find(whole.name() + VARIANCE).orElseThrow());
    plan.task()
        .read(gradient)
        .update(parameter, mean, variance)
        .launch(
            (kernels, lease) ->
                kernels.adamW(
                    lease.memory(parameter),
                    lease.memory(gradient),
                    lease.memory(mean),
                    lease.memory(variance),
                    (int) parameter.shape().elementCount(),
                    step));
  }
}
