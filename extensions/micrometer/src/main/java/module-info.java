import org.jspecify.annotations.NullMarked;

/** Publishes a runtime's statistics through Micrometer. */
@NullMarked
// Micrometer has no module descriptor, but fixes its module's name in its manifest.
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"})
module dev.headroom.micrometer {
  requires transitive dev.headroom;
  requires transitive micrometer.core;
  requires static org.jspecify;

  exports dev.headroom.micrometer;
}
