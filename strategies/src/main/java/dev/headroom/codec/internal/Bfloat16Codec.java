package dev.headroom.codec.internal;

/** The {@code bfloat16} codec. Any thread may call it. */
public final class Bfloat16Codec extends HalfCodec {
  /** For {@link java.util.ServiceLoader}. */
  public Bfloat16Codec() {
    super(HalfFormat.BFLOAT16);
  }

  @Override
  BulkConversion bulk() {
    return Fastest.BFLOAT16;
  }
}
