package dev.headroom.shard;

import java.util.Objects;

/**
 * What a rank asks for. Ranks agree if their calls are equal.
 *
 * @param bytes the size of the whole
 * @param detail the rest of the arguments, in words
 */
record Call(Kind kind, String label, long bytes, String detail) {
  enum Kind {
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,
    BARRIER,
    LEAVE,
    FAIL
  }

  static final Call LEAVE = new Call(Kind.LEAVE, "", 0, "");

  /** FNV-1a's constants. */
  private static final long OFFSET_BASIS = 0xcbf29ce484222325L;

  private static final long PRIME = 0x100000001b3L;

  Call {
    Objects.requireNonNull(label, "label");
  }

  /** The label is the cause's class, a space, and its message. */
  static Call failure(Throwable cause) {
    return new Call(Kind.FAIL, cause.getClass().getName() + " " + messageOf(cause), 0, "");
  }

  static String messageOf(Throwable cause) {
    return cause instanceof RuntimeException && cause.getMessage() != null
        ? cause.getMessage()
        : cause.toString();
  }

  /** A hash of all but the size, which is compared as it is. */
  long fingerprint() {
    return mix(mix(mix(OFFSET_BASIS, kind.name()), label), detail);
  }

  private static long mix(long start, String text) {
    long hash = (start ^ text.length()) * PRIME;
    for (int i = 0; i < text.length(); i++) {
      hash = (hash ^ text.charAt(i)) * PRIME;
    }
    return hash;
  }

  String describe() {
    return switch (kind) {
      case ALL_GATHER -> "an all-gather of '%s' (%d bytes%s)".formatted(label, bytes, detail);
      case REDUCE_SCATTER ->
          "a reduce-scatter of '%s' (%d bytes%s)".formatted(label, bytes, detail);
      case BROADCAST -> "a broadcast of '%s' (%d bytes%s)".formatted(label, bytes, detail);
      case BARRIER -> "a barrier for '%s'".formatted(label);
      case LEAVE -> "to leave the job";
      case FAIL -> label;
    };
  }
}
