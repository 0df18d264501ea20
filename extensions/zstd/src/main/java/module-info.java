import org.jspecify.annotations.NullMarked;

/** Provides the {@code lossless} codec. */
@NullMarked
module dev.headroom.zstd {
  requires com.github.luben.zstd_jni;
  requires dev.headroom;
  requires static org.jspecify;

  provides dev.headroom.codec.Codec with
      dev.headroom.zstd.LosslessCodec;
}
