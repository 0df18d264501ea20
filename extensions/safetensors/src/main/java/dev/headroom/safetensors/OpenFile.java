package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.headroom.store.Source;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/**
 * A file held open, so that it stays readable after a save replaces it. Any thread may read it.
 *
 * <p>An interrupt closes a {@code FileChannel} for every thread, and a file that has been replaced
 * cannot be opened again. So a spare, asynchronous channel is held too. Interrupts cannot close it,
 * but it hands each read to another thread, which is slow on a busy machine.
 */
final class OpenFile implements AutoCloseable {
  /** A ByteBuffer's length is an int. */
  private static final int LARGEST_READ_BYTES = 1 << 30;

  /** For targets that a channel cannot fill. The JDK keeps a buffer this large for each thread. */
  private static final int RELAY_BYTES = 256 << 10;

  // Never started: it stands for the spare channel's threads.
  private static final Thread ANOTHER_THREAD = Thread.ofVirtual().unstarted(() -> {});

  private final Path path;
  private final FileChannel channel;
  private final AsynchronousFileChannel spare;
  private final BasicFileAttributes opened;

  private OpenFile(Path path, BasicFileAttributes opened) throws IOException {
    this.path = path;
    this.opened = opened;
    channel = FileChannel.open(path);
    try {
      spare = AsynchronousFileChannel.open(path);
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e;
    }
  }

  static OpenFile open(Path path) {
    try {
      while (true) {
        BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
        // Opening a pipe would wait for ever.
        if (!attributes.isRegularFile()) {
          throw Faults.in(path, "is not a regular file");
        }
        OpenFile file = new OpenFile(path, attributes);
        if (!file.isReplaced()) {
          return file;
        }
        file.close();
      }
    } catch (IOException e) {
      throw Faults.unreadable(path, e);
    }
  }

  Path path() {
    return path;
  }

  /** Its size when it was opened. */
  long byteSize() {
    return opened.size();
  }

  /** Whether its path now leads to another file, or to none. */
  boolean isReplaced() {
    try {
      return !Objects.equals(
          opened.fileKey(), Files.readAttributes(path, BasicFileAttributes.class).fileKey());
    } catch (IOException _) {
      return true;
    }
  }

  /** Its first bytes, one to a character, for telling what kind of file it is. */
  String opening() throws IOException {
    byte[] bytes = new byte[(int) Math.min(64, byteSize())];
    fill(ByteBuffer.wrap(bytes), 0);
    return new String(bytes, ISO_8859_1);
  }

  Source range(long start, long byteSize) {
    return new Range(this, start, byteSize);
  }

  InputStream stream(long start, long byteSize) {
    return new InputStream() {
      private long done;

      @Override
      public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
      }

      @Override
      public int read(byte[] target, int offset, int length) throws IOException {
        if (done == byteSize && length > 0) {
          return -1;
        }
        int count = (int) Math.min(length, byteSize - done);
        fill(ByteBuffer.wrap(target, offset, count), start + done);
        done += count;
        return count;
      }
    };
  }

  @Override
  public void close() {
    try (spare) {
      channel.close();
    } catch (IOException _) {
      // Nothing was written, so nothing is lost.
    }
  }

  private void read(long position, MemorySegment target) throws IOException {
    long size = target.byteSize();
    if (target.isNative() && target.isAccessibleBy(ANOTHER_THREAD)) {
      for (long done = 0; done < size; done += LARGEST_READ_BYTES) {
        long length = Math.min(LARGEST_READ_BYTES, size - done);
        fill(target.asSlice(done, length).asByteBuffer(), position + done);
      }
    } else {
      byte[] relay = new byte[(int) Math.min(RELAY_BYTES, size)];
      for (long done = 0; done < size; done += relay.length) {
        int length = (int) Math.min(relay.length, size - done);
        fill(ByteBuffer.wrap(relay, 0, length), position + done);
        MemorySegment.copy(MemorySegment.ofArray(relay), 0, target, done, length);
      }
    }
    // Afterwards, so that a change during the read is seen too.
    if (isRewritten()) {
      throw new IOException(path + " was changed in place after it was opened; open it again");
    }
  }

  private boolean isRewritten() {
    try {
      BasicFileAttributes now = Files.readAttributes(path, BasicFileAttributes.class);
      return opened.fileKey() != null
          && opened.fileKey().equals(now.fileKey())
          && !opened.lastModifiedTime().equals(now.lastModifiedTime());
    } catch (IOException _) {
      // Removing its name leaves the open file whole.
      return false;
    }
  }

  private void fill(ByteBuffer target, long position) throws IOException {
    long origin = position - target.position();
    while (target.hasRemaining()) {
      if (readSome(target, origin) < 0) {
        throw new EOFException(
            "%s has shrunk from %d to %d bytes since it was opened"
                .formatted(path, byteSize(), spare.size()));
      }
    }
  }

  /** Reads on from the target's position, which an interrupted read may have advanced. */
  private int readSome(ByteBuffer target, long origin) throws IOException {
    if (channel.isOpen() && !Thread.currentThread().isInterrupted()) {
      try {
        return channel.read(target, origin + target.position());
      } catch (ClosedChannelException _) {
        // By an interrupt of any reader, or else by close(), which the spare reports.
        return 0;
      }
    }
    return await(spare.read(target, origin + target.position()));
  }

  /** Outlasts an interrupt, because the target must not be written after the caller has left. */
  private int await(Future<Integer> read) throws IOException {
    boolean interrupted = false;
    try {
      while (true) {
        try {
          return read.get();
        } catch (InterruptedException _) {
          interrupted = true;
        }
      }
    } catch (ExecutionException e) {
      if (e.getCause() instanceof ClosedChannelException) {
        throw new IOException(path + " is closed; keep its listing open while tensors use it", e);
      }
      throw new IOException("Cannot read %s: %s".formatted(path, e.getCause()), e);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private record Range(OpenFile file, long start, long byteSize) implements Source {
    @Override
    public void read(long offset, MemorySegment target) throws IOException {
      Objects.checkFromIndexSize(offset, target.byteSize(), byteSize);
      file.read(start + offset, target);
    }

    @Override
    public String toString() {
      return file.path.toString();
    }
  }
}
