package dev.headroom.safetensors;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Words errors alike: the file first, and on one line whatever the file holds. */
final class Faults {
  private static final int LONGEST_QUOTE = 200;
  private static final int MOST_NAMES = 4;
  private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");

  private Faults() {}

  static DataException in(Path file, String fault) {
    return new DataException(file + ": " + fault);
  }

  static DataException inTensor(Path file, String tensor, String fault) {
    return in(file, "tensor " + quote(tensor) + " " + fault);
  }

  static DataException unreadable(Path file, IOException cause) {
    return new DataException(file + ": cannot be read: " + reason(cause), cause);
  }

  static DataException unsaved(Path target, IOException cause) {
    return new DataException(target + ": cannot be saved: " + reason(cause), cause);
  }

  static String reason(Throwable cause) {
    return switch (cause) {
      case NoSuchFileException _ -> "no such file or folder";
      case AccessDeniedException _ -> "permission denied";
      case FileAlreadyExistsException e -> e.getFile() + " is in the way";
      case ClosedByInterruptException _ -> "the thread was interrupted";
      default -> cause.getMessage() == null ? cause.toString() : cause.getMessage();
    };
  }

  static String quote(String text) {
    return "'" + brief(text) + "'";
  }

  /** What a file gave, cut short and unable to steer a terminal. */
  static String brief(Object value) {
    String text = value.toString();
    String shown = text.length() > LONGEST_QUOTE ? text.substring(0, LONGEST_QUOTE) + "..." : text;
    return CONTROL.matcher(shown).replaceAll("?");
  }

  static String quote(Collection<String> names) {
    return names.stream()
        .limit(MOST_NAMES)
        .map(Faults::quote)
        .collect(Collectors.joining(", ", "", names.size() > MOST_NAMES ? ", ..." : ""));
  }
}
