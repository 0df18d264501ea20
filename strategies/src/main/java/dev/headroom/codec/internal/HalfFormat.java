package dev.headroom.codec.internal;

/** The 16-bit floats, converted one value at a time. Every faster path must give these bits. */
enum HalfFormat {
  FLOAT16(0x477f_f000, 0x7bff) {
    // Java leaves a NaN's payload open. PyTorch keeps its top and sets the quiet bit.
    @Override
    short narrow(int bits) {
      return magnitude(bits) > INFINITY
          ? (short) (((bits >>> 16) & 0x8000) | 0x7e00 | ((bits >>> 13) & 0x3ff))
          : Float.floatToFloat16(Float.intBitsToFloat(bits));
    }

    @Override
    float widen(short half) {
      return Float.float16ToFloat(half);
    }
  },

  BFLOAT16(0x7f7f_8000, 0x7f7f) {
    // PyTorch's NaN varies with its kernel. This is the one for contiguous tensors on x86.
    @Override
    short narrow(int bits) {
      return (short)
          (magnitude(bits) > INFINITY ? 0xffff : (bits + 0x7fff + ((bits >>> 16) & 1)) >> 16);
    }

    @Override
    float widen(short half) {
      return Float.intBitsToFloat(half << 16);
    }
  };

  /** The {@link #magnitude} of an infinity. Those of NaNs are larger. */
  static final int INFINITY = 0x7f80_0000;

  /** The least {@link #magnitude} that does not round to a finite value. */
  final int overflow;

  private final short largest;

  HalfFormat(int overflow, int largest) {
    this.overflow = overflow;
    this.largest = (short) largest;
  }

  /** A float32's bits without the sign, which order as its absolute value does. */
  static int magnitude(int bits) {
    return bits & Integer.MAX_VALUE;
  }

  /** Rounds a float32's bits to the nearest value, and a tie to the even one. */
  abstract short narrow(int bits);

  abstract float widen(short half);

  /** Like {@link #narrow}, but refuses to make a finite value infinite. */
  final short narrowChecked(int bits) {
    if (magnitude(bits) >= overflow && magnitude(bits) < INFINITY) {
      throw new ArithmeticException(
          "%s would become infinite, since the largest value is %s"
              .formatted(Float.intBitsToFloat(bits), widen(largest)));
    }
    return narrow(bits);
  }
}
