import org.jspecify.annotations.NullMarked;

/** Runs Headroom on any OpenCL 1.2 device. */
@NullMarked
module dev.headroom.backend.opencl {
  requires transitive dev.headroom.api;
  requires transitive jocl;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.backend.opencl;

  provides dev.headroom.api.Backend with
      dev.headroom.backend.opencl.OpenClBackend;
}
