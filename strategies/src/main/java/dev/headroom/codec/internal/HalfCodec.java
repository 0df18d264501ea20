package dev.headroom.codec.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import java.util.Locale;

/** Keeps float32 tensors as 16-bit floats, in order and in the machine's byte order. */
abstract class HalfCodec implements Codec {
  private final HalfFormat format;

  HalfCodec(HalfFormat format) {
    this.format = format;
  }

  abstract BulkConversion bulk();

  @Override
  public final String name() {
    return format.name().toLowerCase(Locale.ROOT);
  }

  @Override
  public final boolean isLossless() {
    return false;
  }

  @Override
  public final boolean supports(ElementType type) {
    return type.equals(ElementType.FLOAT32);
  }

  @Override
  public final long encode(ElementType type, MemorySegment plain, MemorySegment target) {
    int count = Math.toIntExact(plain.byteSize() / Float.BYTES);
    for (int at = 0; at < count; ) {
      at = bulk().narrow(plain, target, at, count);
      for (int end = Math.min(count, at + BulkConversion.RUN); at < end; at++) {
        short half = format.narrowChecked(plain.getAtIndex(JAVA_INT_UNALIGNED, at));
        target.setAtIndex(JAVA_SHORT_UNALIGNED, at, half);
      }
    }
    return (long) count * Short.BYTES;
  }

  @Override
  public final void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    int count = Math.toIntExact(plain.byteSize() / Float.BYTES);
    for (int at = 0; at < count; ) {
      at = bulk().widen(encoded, plain, at, count);
      for (int end = Math.min(count, at + BulkConversion.RUN); at < end; at++) {
        float value = format.widen(encoded.getAtIndex(JAVA_SHORT_UNALIGNED, at));
        plain.setAtIndex(JAVA_FLOAT_UNALIGNED, at, value);
      }
    }
  }
}
