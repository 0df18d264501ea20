import org.jspecify.annotations.NullMarked;

/** Offers providers, runtimes and scopes as OSGi services. It has no API of its own. */
@NullMarked
module dev.headroom.osgi {
  requires dev.headroom;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;
  requires static org.osgi.service.cm;
  requires static osgi.core;
}
