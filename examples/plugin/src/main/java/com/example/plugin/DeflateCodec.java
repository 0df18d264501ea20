package com.example.plugin;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Compresses tensors that leave the device, with the JDK's zlib. */
public final class DeflateCodec implements Codec {
  @Override
  public String name() {
    return "deflate";
  }

  @Override
  public boolean isLossless() {
    return true;
  }

  @Override
  public boolean supports(ElementType type) {
    return true;
  }

  @Override
  public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
    try (Deflater deflater = new Deflater(Deflater.BEST_SPEED)) {
      deflater.setInput(plain.asByteBuffer());
      deflater.finish();
      int written = deflater.deflate(target.asSlice(0, plain.byteSize()).asByteBuffer());
      return deflater.finished() ? written : NOT_ENCODED; // It did not shrink.
    }
  }

  @Override
  public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    try (Inflater inflater = new Inflater()) {
      inflater.setInput(encoded.asByteBuffer());
      if (inflater.inflate(plain.asByteBuffer()) != plain.byteSize()) {
        throw new DataException("A deflated piece ends early");
      }
    } catch (DataFormatException e) {
      throw new DataException("A deflated piece is damaged", e);
    }
  }
}
