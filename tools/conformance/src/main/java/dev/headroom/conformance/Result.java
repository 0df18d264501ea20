package dev.headroom.conformance;

/** What one check found. Immutable; any thread may read it, and it needs no closing. */
public final class Result {
  /** How a check ended. */
  public enum Status {
    /** The backend kept the contract. */
    PASSED,
    /** It broke the contract, threw or hung. */
    FAILED,
    /** It was not run, mostly because the device lacks an optional capability or the memory. */
    SKIPPED
  }

  private final String name;
  private final Status status;
  private final String detail;

  Result(String name, Status status, String detail) {
    this.name = name;
    this.status = status;
    this.detail = detail;
  }

  /** The {@linkplain Check#name() check's name}. */
  public String name() {
    return name;
  }

  /** Whether the backend kept the contract. */
  public Status status() {
    return status;
  }

  /** What went wrong, or why the check was skipped; empty if it passed. */
  public String detail() {
    return detail;
  }

  /** The status, the name and any detail, in a line. */
  @Override
  public String toString() {
    return status + " " + name + (detail.isEmpty() ? "" : ": " + detail);
  }
}
