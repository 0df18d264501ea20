package dev.headroom.gpt2;

import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;

/** Where a model's parameters come from. */
interface Parameters {
  /** Creates the float32 tensor for a parameter, named as in GPT-2's original release. */
  Tensor create(String name, Shape shape);

  /** Once all are created, refuses files that hold more, such as a further layer. */
  default void requireNoOthers() {}
}
