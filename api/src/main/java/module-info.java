import org.jspecify.annotations.NullMarked;

/** The contracts between Headroom, its backends and its users' kernels. */
@NullMarked
@SuppressWarnings("module") // The modules that it exports to are built after it.
module dev.headroom.api {
  requires static org.jspecify;

  exports dev.headroom.api;
  exports dev.headroom.api.support to
      dev.headroom.backend.cuda,
      dev.headroom.backend.host,
      dev.headroom.backend.opencl,
      dev.headroom.backend.tornado,
      dev.headroom.mpi;
}
