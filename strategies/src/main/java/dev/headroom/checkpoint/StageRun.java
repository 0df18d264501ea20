package dev.headroom.checkpoint;

import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;

/**
 * What a {@link Stage} works with during one call, on the calling thread, and not after it.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface StageRun {
  /** The previous stage's output, or the input of the pass. It may differ from call to call. */
  Tensor input();

  /** The same for every call of this stage in this pass, and different for all others. */
  long seed();

  /** Whether this stage has run forward before in this pass. */
  boolean isRecomputation();

  /**
   * Whether this forward call's {@link #save} keeps anything. If not, a stage may skip that work.
   */
  boolean isRecording();

  /**
   * Creates a tensor of zeros, which counts as an activation. The executor closes it: when the call
   * ends, unless it was returned or saved. The stage may close one earlier that it is done with.
   *
   * @throws OutOfBudgetException if this stage alone passes the executor's budget
   */
  Tensor tensor(String name, ElementType type, Shape shape);

  /**
   * Keeps a tensor that this forward call created for the backward pass, if it is recording.
   *
   * @throws IllegalArgumentException if it is another's, or the name is taken
   */
  void save(String name, Tensor tensor);

  /**
   * In the backward pass, what was saved under a name.
   *
   * @throws IllegalArgumentException if nothing was
   */
  Tensor saved(String name);

  /**
   * In the backward pass, the gradient of this stage's output.
   *
   * @throws IllegalStateException in the last stage, which starts from its own loss
   */
  Tensor outputGradient();
}
