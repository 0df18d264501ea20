package dev.headroom.benchmarks.measure;

/** This machine lacks what a benchmark or its peer needs, which is no failure. */
public final class CannotRunException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public CannotRunException(String reason) {
    super(reason);
  }
}
