package dev.headroom.gpt2;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.gpt2.kernel.AdamW;

/**
 * One step of AdamW. Stages call it as soon as a gradient is whole, so that few gradients exist at
 * once, and the traffic of its state hides behind the backward pass.
 *
 * @param state holds each parameter's mean and variance from step to step
 */
record Optimizer(Scope state, AdamW step) {
  void update(Plan plan, Tensor... parameters) {
    for (Tensor parameter : parameters) {
      Tensor gradient = plan.gradientOf(parameter);
      Tensor mean = moment(parameter, ".mean");
      Tensor variance = moment(parameter, ".variance");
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

  private Tensor moment(Tensor parameter, String suffix) {
    String name = parameter.name() + suffix;
    return state
        .find(name)
        .orElseGet(() -> state.tensor(name, ElementType.FLOAT32, parameter.shape()));
  }
}
