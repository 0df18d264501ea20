package dev.headroom.pool;

/**
 * When {@link DeclaredBuffers} hold memory. Their contents are the same in every mode. It may gain
 * constants.
 */
public enum AllocationMode {
  /** From the declaration on, all or none, so that no later use can run out of memory. */
  EAGER,

  /** Each from its first use on, so that one that is never used takes nothing. */
  LAZY,

  /** Each only while it is in use. In between, the pool recycles its memory. */
  POOLED
}
