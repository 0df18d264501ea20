package dev.headroom.telemetry;

/** Which buffers and tensors remember who made them. Only such a buffer is missed when dropped. */
public enum AllocationStacks {
  /** None. */
  NONE,

  /**
   * Up to 500 a second of the tensors, and of the buffers that leave the pool's fast path. A buffer
   * that raises its scope's peak does so, and so a leak that piles up is sampled. The default.
   */
  SAMPLED,

  /** All, at some microseconds each. What is left at closing is then logged as a warning. */
  ALL
}
