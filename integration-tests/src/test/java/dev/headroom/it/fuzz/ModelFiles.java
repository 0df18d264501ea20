package dev.headroom.it.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Makes safetensors files of headers, so that a changed header still has the right lengths. */
final class ModelFiles {
  private static final Pattern END = Pattern.compile("offsets\"\\s*:\\s*\\[[^,]*,\\s*(\\d{1,5})");

  private ModelFiles() {}

  /** The header after its length, and then as many zeros as its tensors seem to need. */
  static byte[] framed(byte[] header) {
    int dataBytes =
        END.matcher(new String(header, ISO_8859_1))
            .results()
            .mapToInt(end -> Integer.parseInt(end.group(1)))
            .max()
            .orElse(0);
    return ByteBuffer.allocate(Long.BYTES + header.length + dataBytes)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(header.length)
        .put(header)
        .array();
  }

  /** Removes a folder with all that it holds, if it is there. */
  static void remove(Path folder) throws IOException {
    if (Files.exists(folder)) {
      try (Stream<Path> all = Files.walk(folder)) {
        for (Path file : all.toList().reversed()) {
          Files.delete(file);
        }
      }
    }
  }

  /** A file with one tensor of one byte. */
  static byte[] holding(String tensor) {
    return framed(
        "{\"%s\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}"
            .formatted(tensor)
            .getBytes(UTF_8));
  }
}
