import org.jspecify.annotations.NullMarked;

/** The checks that every backend must pass. */
@NullMarked
module dev.headroom.conformance {
  requires transitive dev.headroom.api;
  requires dev.headroom;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.conformance;
}
