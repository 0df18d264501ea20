package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Contents to copy, and comparisons that say where they differ. */
final class Bytes {
  private Bytes() {}

  static byte[] random(int size, long seed) {
    byte[] bytes = new byte[size];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }

  static byte[] filled(int size, int value) {
    byte[] bytes = new byte[size];
    Arrays.fill(bytes, (byte) value);
    return bytes;
  }

  static byte[] part(byte[] bytes, int offset, int size) {
    return Arrays.copyOfRange(bytes, offset, offset + size);
  }

  static MemorySegment put(byte[] bytes, MemorySegment target) {
    return target.copyFrom(MemorySegment.ofArray(bytes));
  }

  static void expectEqual(String what, byte[] expected, MemorySegment actual) {
    expectEqual(what, expected, actual.toArray(JAVA_BYTE));
  }

  static void expectEqual(String what, byte[] expected, byte[] actual) {
    expect(
        expected.length == actual.length,
        "%s: there are %d bytes, not %d",
        what,
        actual.length,
        expected.length);
    int at = Arrays.mismatch(expected, actual);
    if (at >= 0) {
      throw new Expect.Violation(
          "%s: byte %d of %d is 0x%02x, not 0x%02x"
              .formatted(what, at, expected.length, actual[at], expected[at]));
    }
  }
}
