package dev.headroom.benchmarks.codec;

import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;

/** The peer: zstd on the bytes as they are, with contexts that it keeps. For one thread. */
final class PlainZstd implements Codec, AutoCloseable {
  private final ZstdCompressCtx compressor = new ZstdCompressCtx();
  private final ZstdDecompressCtx decompressor = new ZstdDecompressCtx();
  private final int level;

  PlainZstd(int level) {
    this.level = level;
    compressor.setLevel(level);
  }

  @Override
  public String name() {
    return "zstd level " + level;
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
    int length = compressor.compress(target.asByteBuffer(), plain.asByteBuffer());
    return length < plain.byteSize() ? length : -1;
  }

  @Override
  public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    decompressor.decompress(plain.asByteBuffer(), encoded.asByteBuffer());
  }

  @Override
  public void close() {
    compressor.close();
    decompressor.close();
  }
}
