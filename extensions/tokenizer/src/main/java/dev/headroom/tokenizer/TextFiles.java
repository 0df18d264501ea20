package dev.headroom.tokenizer;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** Reads text to train on, so that it is the same whichever system saved it. */
final class TextFiles {
  /** The heap that a byte of text takes while it becomes tokens, with room for the collector. */
  private static final int HEAP_BYTES_PER_BYTE = 12;

  /** Its byte-order marks or, without one, the zero byte of a first character in ASCII. */
  private static final Pattern UTF_16_START = Pattern.compile("(?s)\\xFF\\xFE|\\xFE\\xFF|.?\\x00");

  private TextFiles() {}

  static byte[] join(List<Path> files) {
    long limit = Math.min(1 << 30, Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_BYTE);
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    long total = 0;
    for (Path file : files) {
      try (InputStream in = Files.newInputStream(file)) {
        byte[] bytes = in.readNBytes((int) (limit + 1 - total));
        total += bytes.length;
        text.writeBytes(cleaned(file, bytes));
      } catch (NoSuchFileException e) {
        throw new DataException("%s does not exist; give a text file".formatted(file), e);
      } catch (IOException e) {
        throw new DataException("Cannot read the text %s: %s".formatted(file, e), e);
      }
      if (total > limit) {
        throw new DataException(
            "With %s the text passes %s; use less, or for up to 1 GiB a larger Java heap (-Xmx)"
                .formatted(file, new ByteSize(limit)));
      }
    }
    return text.toByteArray();
  }

  private static byte[] cleaned(Path file, byte[] bytes) {
    // Latin-1 has a character for each byte, so every other byte passes through unchanged.
    String text = new String(bytes, ISO_8859_1);
    if (UTF_16_START.matcher(text).lookingAt()) {
      throw new DataException("%s is UTF-16 or not text; save it as UTF-8".formatted(file));
    }
    return text.replaceFirst("^\\xEF\\xBB\\xBF", "").replace("\r\n", "\n").getBytes(ISO_8859_1);
  }
}
