package dev.headroom.store;

/**
 * When the store looks for tensors with equal contents, so as to keep them once. It may gain
 * constants.
 */
public enum Deduplication {
  /** Never. */
  OFF,

  /** When both are in host memory, so that comparing them reads nothing. The default. */
  WHEN_FREE,

  /** Also when comparing them means reading a file or source again. */
  ALWAYS
}
