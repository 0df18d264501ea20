import org.jspecify.annotations.NullMarked;

/** Reads and writes safetensors files. */
@NullMarked
module dev.headroom.safetensors {
  requires transitive dev.headroom;
  requires com.google.gson;
  requires static org.jspecify;

  exports dev.headroom.safetensors;
}
