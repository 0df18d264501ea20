import org.jspecify.annotations.NullMarked;

/** Turns an event log into an HTML page, a Chrome trace and predictions. */
@NullMarked
module dev.headroom.report {
  requires transitive dev.headroom;
  requires com.google.gson;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.report;
}
