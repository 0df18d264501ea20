import org.jspecify.annotations.NullMarked;

/** The contracts between Headroom, its backends and its users' kernels. */
@NullMarked
module dev.headroom.api {
  requires static org.jspecify;

  exports dev.headroom.api;
}
