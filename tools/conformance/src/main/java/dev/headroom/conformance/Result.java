package dev.headroom.conformance;

/**
 * What one check found.
 *
 * @param name the {@linkplain Check#name() check's}
 * @param status whether the backend kept the contract
 * @param detail what went wrong, or why the check was skipped; empty if it passed
 */
public record Result(String name, Status status, String detail) {
  /** How a check ended. */
  public enum Status {
    PASSED,
    FAILED,
    /** It was not run, mostly because the device lacks an optional capability or the memory. */
    SKIPPED
  }
}
