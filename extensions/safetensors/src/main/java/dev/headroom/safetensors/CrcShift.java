package dev.headroom.safetensors;

/**
 * Joins the CRC-32Cs of a tensor's pieces. A CRC is a remainder of polynomials, so the whole's is
 * the exclusive or of the pieces', each multiplied by x once for every bit that follows it.
 */
final class CrcShift {
  /** Castagnoli's polynomial. The highest bit stands for 1, and the lowest for x to the 31st. */
  private static final int POLYNOMIAL = 0x82F63B78;

  private static final int ONE_BYTE = Integer.MIN_VALUE >>> Byte.SIZE;

  private CrcShift() {}

  /** What a piece with this checksum adds to the whole's, with so many bytes after it. */
  static int past(int checksum, long bytesAfter) {
    int shifted = checksum;
    int power = ONE_BYTE;
    for (long left = bytesAfter; left != 0; left >>>= 1) {
      if ((left & 1) != 0) {
        shifted = multiply(shifted, power);
      }
      power = multiply(power, power);
    }
    return shifted;
  }

  private static int multiply(int left, int right) {
    int product = 0;
    int term = right;
    for (int bits = left; bits != 0; bits <<= 1) {
      product ^= bits < 0 ? term : 0;
      term = (term >>> 1) ^ ((term & 1) != 0 ? POLYNOMIAL : 0);
    }
    return product;
  }
}
