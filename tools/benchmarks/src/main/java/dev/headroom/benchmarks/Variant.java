package dev.headroom.benchmarks;

import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One run of a benchmark, and how its JVM starts.
 *
 * @param name empty for a benchmark's only run
 * @param launcher the words before {@code java}
 * @param flags changes this JVM's flags into that one's
 * @param obstacle why it cannot run here
 */
record Variant(
    String name,
    List<String> launcher,
    UnaryOperator<List<String>> flags,
    @Nullable String obstacle) {
  static final Variant ONLY = named("");

  static Variant named(String name) {
    return new Variant(name, List.of(), UnaryOperator.identity(), null);
  }

  Variant under(String words) {
    return new Variant(name, List.of(words.split(" ", -1)), flags, obstacle);
  }

  Variant with(String... more) {
    return changing(own -> Stream.concat(own.stream(), Stream.of(more)).toList());
  }

  Variant without(String word) {
    return changing(own -> own.stream().filter(flag -> !flag.contains(word)).toList());
  }

  Variant blockedBy(@Nullable String reason) {
    return new Variant(name, launcher, flags, reason);
  }

  private Variant changing(UnaryOperator<List<String>> change) {
    return new Variant(name, launcher, own -> change.apply(flags.apply(own)), obstacle);
  }
}
