package dev.headroom.cli.csv;

import dev.headroom.api.DataException;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;

/** Opens a file that may be gzipped, once, so that it may be a pipe too. */
public final class InputFile {
  private static final byte[] GZIP_MAGIC = {0x1f, (byte) 0x8b};

  /** Makes something of a file's bytes. */
  public interface Parser<T> {
    T parse(InputStream input) throws IOException;
  }

  private InputFile() {}

  /**
   * Has a parser read a file.
   *
   * @throws DataException if it cannot be read
   */
  public static <T> T read(Path file, Parser<T> parser) {
    try (PushbackInputStream raw =
        new PushbackInputStream(Files.newInputStream(file), GZIP_MAGIC.length)) {
      byte[] magic = raw.readNBytes(GZIP_MAGIC.length);
      raw.unread(magic);
      try (InputStream input = Arrays.equals(magic, GZIP_MAGIC) ? new GZIPInputStream(raw) : raw) {
        return parser.parse(input);
      }
    } catch (NoSuchFileException e) {
      throw new DataException("There is no file " + file, e);
    } catch (AccessDeniedException e) {
      throw new DataException("You may not read " + file, e);
    } catch (EOFException | ZipException e) {
      throw new DataException("%s is damaged or cut short (%s)".formatted(file, e.getMessage()), e);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(file, e.getMessage()), e);
    }
  }
}
