package dev.headroom.telemetry.log;

import dev.headroom.api.DataException;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Reads an event log from start to end, holding one block of it at a time. One thread uses it, and
 * whoever opened it closes it.
 *
 * {@snippet :
 * try (EventLogReader log = EventLogReader.open(file)) {
 *   for (LogEvent event = log.next(); event != null; event = log.next()) {
 *     IO.println(event);
 *   }
 *   log.note().ifPresent(IO::println);
 * }
 * }
 */
public final class EventLogReader implements AutoCloseable {
  /** The version of the format that is written, and the newest that is read. */
  public static final int VERSION = 1;

  /** How many of a file's first bytes {@link #isLog} looks at. */
  public static final int SIGNATURE_BYTES = Framing.MAGIC_BYTES;

  private final InputStream in;
  private final String name;
  private Decoder block = new Decoder(new byte[0]);
  private long blockStart;
  private long position;
  private boolean blockIsPartial;
  private boolean sawClose;
  private boolean ended;
  private long count;
  private long dropped;

  private EventLogReader(InputStream in, String name) {
    this.in = new BufferedInputStream(in);
    this.name = name;
  }

  /**
   * Opens a log.
   *
   * @throws DataException if the file cannot be read, is no event log, or is of a newer version
   */
  public static EventLogReader open(Path file) {
    try {
      return open(Files.newInputStream(file), file.toString());
    } catch (NoSuchFileException e) {
      throw new DataException("There is no file %s".formatted(file), e);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(file, e), e);
    }
  }

  /**
   * Opens a log in a stream, which it then owns.
   *
   * @param name what messages call it
   * @throws DataException if the stream cannot be read, is no event log, or is of a newer version
   */
  public static EventLogReader open(InputStream in, String name) {
    EventLogReader reader = new EventLogReader(in, name);
    try {
      reader.readFileHeader();
      return reader;
    } catch (DataException e) {
      reader.close();
      throw e;
    }
  }

  /** Whether a file that starts with these bytes is an event log, of any version. */
  public static boolean isLog(byte[] start) {
    return Arrays.equals(Arrays.copyOf(start, SIGNATURE_BYTES), Framing.magic());
  }

  /**
   * Returns the next event, or null at the end of the log or where it was cut short.
   *
   * @throws DataException if the log is damaged or cannot be read
   */
  public @Nullable LogEvent next() {
    while (!ended && !block.hasNext()) {
      ended = blockIsPartial || !readBlock();
    }
    if (ended) {
      return null;
    }
    LogEvent event;
    try {
      event = block.next();
    } catch (Decoder.MalformedException e) {
      if (!blockIsPartial) {
        throw damaged(String.valueOf(e.getMessage()));
      }
      ended = true;
      return null;
    }
    count++;
    sawClose = event instanceof LogEvent.Closed;
    dropped += event instanceof LogEvent.Dropped gap ? gap.count() : 0;
    return event;
  }

  /** Whether the end has been reached, and the runtime's closing was not there. */
  public boolean isCutShort() {
    return ended && !sawClose;
  }

  /** How many events the log has said so far that it lacks. */
  public long droppedEvents() {
    return dropped;
  }

  /** Once {@link #next()} has returned null: what is missing from the log, for its user to read. */
  public Optional<String> note() {
    String cut =
        isCutShort()
            ? "%s ends after %d events, before the runtime closed; the run crashed or is still going, or the file is incomplete. "
                .formatted(name, count)
            : "";
    String gaps =
        dropped > 0
            ? "%s lacks %d events, which the disk did not take in time.".formatted(name, dropped)
            : "";
    return Optional.of((cut + gaps).strip()).filter(text -> !text.isEmpty());
  }

  @Override
  public void close() {
    try {
      in.close();
    } catch (IOException e) {
      throw new DataException("Cannot close %s: %s".formatted(name, e.getMessage()), e);
    }
  }

  private void readFileHeader() {
    byte[] header = read(Framing.FILE_HEADER_BYTES);
    if (header.length < Framing.FILE_HEADER_BYTES || !isLog(header)) {
      throw new DataException(
          "%s %s; give a file that was written as an event log"
              .formatted(name, header.length == 0 ? "is empty" : "is not a Headroom event log"));
    }
    long version = Integer.toUnsignedLong(ByteBuffer.wrap(header).getInt(Framing.MAGIC_BYTES));
    if (version == 0) {
      throw damaged("there is no version 0");
    }
    if (version > VERSION) {
      throw new DataException(
          "%s is an event log of version %d, and this Headroom reads up to %d; use a newer one"
              .formatted(name, version, VERSION));
    }
  }

  private boolean readBlock() {
    blockStart = position;
    byte[] header = read(Framing.BLOCK_HEADER_BYTES);
    if (header.length < Framing.BLOCK_HEADER_BYTES) {
      return false;
    }
    ByteBuffer fields = ByteBuffer.wrap(header);
    int length = fields.getInt();
    int checksum = fields.getInt();
    if (fields.getInt() != Framing.checksum(header, 2 * Integer.BYTES)) {
      return endInZeros(header, "a block's header does not match its checksum");
    }
    if (length < 0 || length > Framing.LARGEST_BLOCK_BYTES) {
      throw damaged("a block is too long");
    }
    byte[] events = read(length);
    blockIsPartial = events.length < length;
    if (!blockIsPartial && checksum != Framing.checksum(events, length)) {
      return endInZeros(events, "a block does not match its checksum");
    }
    block = new Decoder(events);
    return true;
  }

  /** After a power cut, a file can have its full length with zeros for its last part. */
  private boolean endInZeros(byte[] last, String otherwise) {
    int tail = Math.max(0, last.length - Framing.BLOCK_HEADER_BYTES);
    byte[] rest = Arrays.copyOfRange(last, tail, last.length);
    do {
      if (!Arrays.equals(rest, new byte[rest.length])) {
        throw damaged(otherwise);
      }
      rest = read(Framing.USUAL_BLOCK_BYTES);
    } while (rest.length > 0);
    return false;
  }

  private byte[] read(int length) {
    byte[] bytes = new byte[length];
    int done = 0;
    try {
      for (int got = 0; got >= 0 && done < length; got = in.read(bytes, done, length - done)) {
        done += got;
      }
    } catch (EOFException _) {
      // This is how a decompressing stream tells of a cut.
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(name, e.getMessage()), e);
    }
    position += done;
    return done == length ? bytes : Arrays.copyOf(bytes, done);
  }

  private DataException damaged(String how) {
    return new DataException(
        "%s is damaged at byte %d: %s. Copy or record it again, or keep only the bytes before that"
            .formatted(name, blockStart, how));
  }
}
