import org.jspecify.annotations.NullMarked;

/** NVIDIA GPUs, through JCuda's driver API. */
@NullMarked
module dev.headroom.backend.cuda {
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;
  requires transitive dev.headroom.api;
  requires transitive jcuda;

  exports dev.headroom.backend.cuda;

  provides dev.headroom.api.Backend with
      dev.headroom.backend.cuda.CudaBackend;
}
