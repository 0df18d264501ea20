import org.jspecify.annotations.NullMarked;

/** Runs Headroom on TornadoVM's OpenCL devices. */
@NullMarked
@SuppressWarnings("module") // Only TornadoVM's API is there at compile time.
module dev.headroom.backend.tornado {
  requires transitive dev.headroom.api;
  // The SDK's flags bring it. Without them the backend is unavailable, and the program still
  // starts.
  requires static transitive tornado.api;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.backend.tornado;

  // It looks up the kernel that fills and copies by reflection.
  opens dev.headroom.backend.tornado to
      tornado.runtime;

  provides dev.headroom.api.Backend with
      dev.headroom.backend.tornado.TornadoVmBackend;
}
