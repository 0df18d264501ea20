package dev.headroom.benchmarks.measure;

import org.jspecify.annotations.Nullable;

/** Something that a running benchmark tells the command: a figure, or else a text. */
public record Message(Kind kind, String text, @Nullable Figure figure) {
  public enum Kind {
    FIGURE,
    NOTE,
    SIMULATED,
    UNMEASURED,
    SKIPPED,
    FAILED,
    DONE
  }

  public static Message of(Kind kind, String text) {
    return new Message(kind, text, null);
  }
}
