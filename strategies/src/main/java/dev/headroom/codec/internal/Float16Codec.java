package dev.headroom.codec.internal;

/** The {@code float16} codec. Any thread may call it. */
public final class Float16Codec extends HalfCodec {
  /** For {@link java.util.ServiceLoader}. */
  public Float16Codec() {
    super(HalfFormat.FLOAT16);
  }

  @Override
  BulkConversion bulk() {
    return Fastest.FLOAT16;
  }
}
