import org.jspecify.annotations.NullMarked;

/** Runs Headroom on TornadoVM's OpenCL devices. */
@NullMarked
module dev.headroom.backend.tornado {
  requires transitive dev.headroom.api;
  // The SDK's flags bring it. Without them the backend is unavailable, and the program still
  // starts.
  requires static transitive tornado.api;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.backend.tornado;

  provides dev.headroom.api.Backend with
      dev.headroom.backend.tornado.TornadoVmBackend;
}
