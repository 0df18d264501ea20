package dev.headroom.report;

import dev.headroom.api.DataException;
import dev.headroom.telemetry.log.EventLogReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStreamWriter;
import java.io.PushbackInputStream;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.Arrays;
import java.util.UUID;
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
      Path target = Files.isRegularFile(file) ? file.toRealPath() : file.toAbsolutePath();
      if (canSwap(target)) {
        swapIn(target, content);
      } else {
        fill(file, content);
      }
    } catch (IOException e) {
      throw new DataException(
          "Cannot write %s (%s); choose another place".formatted(file, reason(e)), e);
    }
  }

  /** A pipe or a device is written in place, and so is a file that is to refuse the write. */
  private static boolean canSwap(Path target) {
    Path folder = target.getParent();
    return folder != null
        && Files.isWritable(folder)
        && (Files.notExists(target, LinkOption.NOFOLLOW_LINKS)
            || (Files.isRegularFile(target) && Files.isWritable(target)));
  }

  /** Keeps the earlier file until the new one is whole, since a log can prove damaged halfway. */
  private static void swapIn(Path target, Content content) throws IOException {
    Path draft = Files.createFile(target.resolveSibling("headroom-" + UUID.randomUUID() + ".part"));
    try {
      PosixFileAttributeView earlier =
          Files.getFileAttributeView(target, PosixFileAttributeView.class);
      if (earlier != null && Files.exists(target)) {
        Files.setPosixFilePermissions(draft, earlier.readAttributes().permissions());
      }
      fill(draft, content);
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  private static void fill(Path file, Content content) throws IOException {
    try (Writer out =
        new BufferedWriter(
            new OutputStreamWriter(Files.newOutputStream(file), StandardCharsets.UTF_8))) {
      content.writeTo(out);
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
