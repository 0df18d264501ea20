import org.jspecify.annotations.NullMarked;

/** Off-heap memory as a device, with streams on real threads. */
@NullMarked
module dev.headroom.backend.host {
  requires transitive dev.headroom.api;
  requires jdk.management;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.backend.host;

  provides dev.headroom.api.Backend with
      dev.headroom.backend.host.HostBackend;
}
