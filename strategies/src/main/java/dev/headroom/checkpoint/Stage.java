package dev.headroom.checkpoint;

import dev.headroom.api.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * One link of a network that a {@link ChainExecutor} runs. Its methods take leases and enqueue
 * kernels on the executor's stream, and need not wait for them. They are called on the thread that
 * runs the pass, with no lock held.
 *
 * <p>The forward pass may run several times in one pass. It must give the same bits each time, so
 * it takes its randomness from {@link StageRun#seed()}, leaves its input unchanged, and skips side
 * effects when {@link StageRun#isRecomputation()}.
 */
public interface Stage {
  /** Its name, for messages and the names of its tensors. */
  String name();

  /** Returns its output, which it creates with {@link StageRun#tensor}. */
  Tensor forward(StageRun run);

  /**
   * Runs once in each pass, and may change the stage's parameters.
   *
   * @return the gradient of its input: a new {@link StageRun#tensor}, or the output's gradient
   *     changed in place. The first stage may return null.
   */
  @Nullable Tensor backward(StageRun run);
}
