import org.jspecify.annotations.NullMarked;

/** Turns text into a published model's tokens, and back. */
@NullMarked
module dev.headroom.tokenizer {
  requires com.google.gson;
  requires dev.headroom.api;
  requires static com.google.errorprone.annotations;
  requires static org.jspecify;

  exports dev.headroom.tokenizer;
}
