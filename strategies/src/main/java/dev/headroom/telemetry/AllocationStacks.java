package dev.headroom.telemetry;

/**
 * Which buffers and tensors remember who made them. Only such a buffer is missed when dropped. It
 * may gain constants.
 */
public enum AllocationStacks {
  /** None. */
  NONE,

  /**
   * All of a program that makes up to 500 buffers and 500 tensors a second, and a sample of a
   * faster one's. The default.
   */
  SAMPLED,

  /** All, at some microseconds each. What is left at closing is then logged as a warning. */
  ALL
}
