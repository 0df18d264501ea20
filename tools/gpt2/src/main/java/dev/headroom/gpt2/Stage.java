package dev.headroom.gpt2;

import dev.headroom.api.Tensor;

/** One link of the network's chain, with a single input and a single output. */
interface Stage {
  /** Unique in the chain. */
  String name();

  /** Adds the forward pass to a plan. */
  Forward forward(Plan plan, Batch batch, Tensor input);

  /**
   * A stage's output, and its way back. The activations that {@code backward} uses are kept only if
   * it is called.
   */
  record Forward(Tensor output, Backward backward) {}

  /** A stage's backward pass. */
  interface Backward {
    /**
     * Adds it to the forward pass's plan, with the updates of the stage's parameters.
     *
     * @return the gradient of the input, which may be the output's gradient changed in place
     */
    Tensor plan(Tensor outputGradient, Optimizer optimizer);
  }
}
