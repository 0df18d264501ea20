import org.jspecify.annotations.NullMarked;

/** Publishes a runtime's statistics through Micrometer. */
@NullMarked
module dev.headroom.micrometer {
  requires transitive dev.headroom;
  requires transitive micrometer.core;
  requires static org.jspecify;

  exports dev.headroom.micrometer;
}
