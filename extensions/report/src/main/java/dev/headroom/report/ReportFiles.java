package dev.headroom.report;

import dev.headroom.api.DataException;
import dev.headroom.telemetry.EventLogReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStreamWriter;
import java.io.PushbackInputStream;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;

/** Opens logs, and writes what is made of them. */
final class ReportFiles {
  private static final byte[] GZIP_MAGIC = {0x1f, (byte) 0x8b};

  interface Content {
    void writeTo(Writer out) throws IOException;
  }

  private ReportFiles() {}

  static EventLogReader open(Path log) {
    try {
      return EventLogReader.open(unpacked(log), log.toString());
    } catch (NoSuchFileException e) {
      throw new DataException("There is no file " + log, e);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(log, reason(e)), e);
    }
  }

  private static InputStream unpacked(Path log) throws IOException {
    PushbackInputStream in = new PushbackInputStream(Files.newInputStream(log), GZIP_MAGIC.length);
    try {
      byte[] magic = in.readNBytes(GZIP_MAGIC.length);
      in.unread(magic);
      return Arrays.equals(magic, GZIP_MAGIC) ? new GZIPInputStream(in) : in;
    } catch (IOException e) {
      in.close();
      throw e;
    }
  }

  static void write(Path file, Path log, Content content) {
    try {
      if (holdsLog(file, log)) {
        throw new DataException(
            "%s is an event log, which writing there would destroy; choose another name"
                .formatted(file));
      }
      try (Writer out =
          new BufferedWriter(
              new OutputStreamWriter(Files.newOutputStream(file), StandardCharsets.UTF_8))) {
        content.writeTo(out);
      }
    } catch (IOException e) {
      throw new DataException(
          "Cannot write %s (%s); choose another place".formatted(file, reason(e)), e);
    }
  }

  private static boolean holdsLog(Path file, Path log) throws IOException {
    if (!Files.isRegularFile(file)) {
      return false;
    }
    try (InputStream in = Files.newInputStream(file)) {
      return EventLogReader.isLog(in.readNBytes(EventLogReader.SIGNATURE_BYTES))
          || (Files.exists(log) && Files.isSameFile(file, log));
    }
  }

  private static String reason(IOException e) {
    return switch (e) {
      case NoSuchFileException _ -> "its folder is missing";
      case AccessDeniedException _ -> "permission denied";
      default -> String.valueOf(e.getMessage());
    };
  }
}
