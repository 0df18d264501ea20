package dev.headroom.codec.internal;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The {@code int8} codec. Any thread may call it.
 *
 * <p>A group of {@link #GROUP} values is kept as its largest finite magnitude, then a byte for each
 * value. The magnitude is stored, not the step between levels, since a step can underflow and its
 * multiples can overflow. It also comes back exactly, so encoding again changes nothing.
 */
public final class Int8Codec implements Codec {
  /** Divides {@link Codec#BLOCK_BYTES} for every type, so that no group spans two pieces. */
  private static final int GROUP = 64;

  /** The levels on each side of zero. They leave three codes for the infinities and NaN. */
  private static final int LEVELS = 126;

  private static final byte INFINITE = LEVELS + 1;
  private static final byte NOT_A_NUMBER = Byte.MIN_VALUE;

  /** Adding this leaves the nearest integer in a float's low bits. */
  private static final float ROUNDER = 0x1.8p23f;

  /** What each code is, as a share of the scale, by its unsigned value. */
  private static final float[] SHARES = shares();

  /** For {@link java.util.ServiceLoader}. */
  public Int8Codec() {}

  @Override
  public String name() {
    return "int8";
  }

  @Override
  public boolean isLossless() {
    return false;
  }

  @Override
  public boolean supports(ElementType type) {
    return type.equals(ElementType.FLOAT32) || halfFormat(type) != null;
  }

  @Override
  public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
    HalfFormat half = halfFormat(type);
    long count = plain.byteSize() / type.blockBytes();
    float[] values = new float[GROUP];
    long written = 0;
    for (long first = 0; first < count; first += GROUP) {
      int length = (int) Math.min(GROUP, count - first);
      load(half, plain, first, values, length);
      encodeGroup(values, length, target, written);
      written += Float.BYTES + length;
    }
    return written;
  }

  private static void encodeGroup(float[] values, int length, MemorySegment target, long offset) {
    int largest = 0;
    for (int i = 0; i < length; i++) {
      int magnitude = HalfFormat.magnitude(Float.floatToRawIntBits(values[i]));
      largest = magnitude < HalfFormat.INFINITY ? Math.max(largest, magnitude) : largest;
    }
    // Never zero, which would turn an infinity among zeros into NaN.
    float scale = largest == 0 ? 1 : Float.intBitsToFloat(largest);
    target.set(JAVA_FLOAT_UNALIGNED, offset, scale);
    for (int i = 0; i < length; i++) {
      target.set(JAVA_BYTE, offset + Float.BYTES + i, code(values[i], scale));
    }
  }

  private static byte code(float value, float scale) {
    if (Float.isFinite(value)) {
      return (byte) Float.floatToRawIntBits(value / scale * LEVELS + ROUNDER);
    }
    return Float.isNaN(value) ? NOT_A_NUMBER : value > 0 ? INFINITE : -INFINITE;
  }

  @Override
  public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    HalfFormat half = halfFormat(type);
    long count = plain.byteSize() / type.blockBytes();
    float[] values = new float[GROUP];
    long read = 0;
    for (long first = 0; first < count; first += GROUP) {
      int length = (int) Math.min(GROUP, count - first);
      decodeGroup(encoded, read, values, length);
      store(half, values, length, plain, first);
      read += Float.BYTES + length;
    }
  }

  private static void decodeGroup(MemorySegment encoded, long offset, float[] values, int length) {
    float scale = encoded.get(JAVA_FLOAT_UNALIGNED, offset);
    for (int i = 0; i < length; i++) {
      values[i] = scale * SHARES[encoded.get(JAVA_BYTE, offset + Float.BYTES + i) & 0xff];
    }
  }

  private static void load(
      @Nullable HalfFormat half, MemorySegment plain, long first, float[] values, int length) {
    if (half == null) {
      MemorySegment.copy(plain, JAVA_FLOAT_UNALIGNED, first * Float.BYTES, values, 0, length);
      return;
    }
    for (int i = 0; i < length; i++) {
      values[i] = half.widen(plain.getAtIndex(JAVA_SHORT_UNALIGNED, first + i));
    }
  }

  private static void store(
      @Nullable HalfFormat half, float[] values, int length, MemorySegment plain, long first) {
    if (half == null) {
      MemorySegment.copy(values, 0, plain, JAVA_FLOAT_UNALIGNED, first * Float.BYTES, length);
      return;
    }
    for (int i = 0; i < length; i++) {
      short rounded = half.narrow(Float.floatToRawIntBits(values[i]));
      plain.setAtIndex(JAVA_SHORT_UNALIGNED, first + i, rounded);
    }
  }

  private static @Nullable HalfFormat halfFormat(ElementType type) {
    if (type.equals(ElementType.FLOAT16)) {
      return HalfFormat.FLOAT16;
    }
    return type.equals(ElementType.BFLOAT16) ? HalfFormat.BFLOAT16 : null;
  }

  private static float[] shares() {
    float[] shares = new float[256];
    for (int code = -LEVELS; code <= LEVELS; code++) {
      shares[code & 0xff] = (float) code / LEVELS;
    }
    shares[INFINITE] = Float.POSITIVE_INFINITY;
    shares[-INFINITE & 0xff] = Float.NEGATIVE_INFINITY;
    shares[NOT_A_NUMBER & 0xff] = Float.NaN;
    return shares;
  }
}
