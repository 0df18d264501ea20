package dev.headroom.checkpoint;

import java.util.Locale;

/**
 * One step of a {@link Schedule}.
 *
 * @param op what it does
 * @param stage to which stage, from 1
 */
public record Step(Op op, int stage) {
  /** What a step does to stage i. It may gain constants. */
  public enum Op {
    /** Makes output i from output i − 1. */
    FORWARD,
    /** The same, and keeps the stage's record: what its backward pass needs besides its input. */
    RECORD,
    /** Frees output i, wherever it is. */
    DROP,
    /** Turns the gradient of output i into that of output i − 1, and frees the record. */
    BACKWARD,
    /** Moves output i to the host. */
    OFFLOAD_OUTPUT,
    /** Moves output i to the disk. */
    SPILL_OUTPUT,
    /** Brings output i back. */
    FETCH_OUTPUT,
    /** Moves the record to the host. */
    OFFLOAD_RECORD,
    /** Brings the record back. */
    FETCH_RECORD;

    /** Its name in lower case, such as {@code fetch_output}. */
    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  @Override
  public String toString() {
    return op + " " + stage;
  }
}
