import org.jspecify.annotations.NullMarked;

/** GPT-2 training and generation, the reference workload. */
@NullMarked
module dev.headroom.gpt2 {
  requires transitive dev.headroom;
  requires static org.jspecify;
}
