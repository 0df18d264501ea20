package dev.headroom.it.fuzz;

import java.io.IOException;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Gives any bytes to one parser, and checks what comes of them. One thread uses and closes it. */
public interface Target extends AutoCloseable {
  int USED_ONE_IN = 32;

  /**
   * Whether the parser took the input. False means that it refused in the documented way; anything
   * thrown is a finding.
   */
  boolean accepts(byte[] input) throws IOException;

  /**
   * Takes the input that was just accepted on through the product. That is slow, so the long run
   * does it for one in {@link #USED_ONE_IN}.
   */
  default void use(byte[] input) throws IOException {}

  /** As the long run does. The input chooses whether it is used, so that a finding repeats. */
  default boolean takes(byte[] input) throws IOException {
    boolean accepted = accepts(input);
    if (accepted && new SplittableRandom(Arrays.hashCode(input)).nextInt(USED_ONE_IN) == 0) {
      use(input);
    }
    return accepted;
  }

  @Override
  default void close() {}
}
