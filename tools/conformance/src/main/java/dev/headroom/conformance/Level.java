package dev.headroom.conformance;

/** How much to check. */
public enum Level {
  /** Every contract at small sizes, in a few seconds. */
  QUICK,
  /** Also sizes past 2 GiB and 4 GiB, which take up to 8.1 GiB of memory at once. */
  FULL
}
