package dev.headroom.store;

import dev.headroom.api.DataException;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

record FileSource(Path file, long start, long byteSize, Version version) implements Source {
  /** A ByteBuffer's length is an int, and a heap one is copied through a buffer of equal size. */
  static final long LARGEST_CALL_BYTES = 8 << 20;

  record Version(@Nullable Object key, long size, FileTime modified) {
    static Version of(Path file) throws IOException {
      BasicFileAttributes attributes = Files.readAttributes(file, BasicFileAttributes.class);
      return new Version(attributes.fileKey(), attributes.size(), attributes.lastModifiedTime());
    }
  }

  static FileSource of(Path file, long start, long byteSize) {
    requireRange(start, byteSize);
    Version version;
    try {
      version = Version.of(file);
    } catch (IOException e) {
      throw new DataException("Cannot read %s: %s".formatted(file, e), e);
    }
    if (start + byteSize > version.size()) {
      throw new DataException(
          "%s has %d bytes, but the range ends at %d"
              .formatted(file, version.size(), start + byteSize));
    }
    return new FileSource(file, start, byteSize, version);
  }

  static void requireRange(long start, long byteSize) {
    if (start < 0 || byteSize < 0 || start + byteSize < 0) {
      throw new IllegalArgumentException(
          "No file has a range of %d bytes at %d".formatted(byteSize, start));
    }
  }

  @Override
  public void read(long offset, MemorySegment target) throws IOException {
    Objects.checkFromIndexSize(offset, target.byteSize(), byteSize);
    try (FileChannel channel = FileChannel.open(file)) {
      for (long done = 0; done < target.byteSize(); ) {
        long length = Math.min(LARGEST_CALL_BYTES, target.byteSize() - done);
        int count =
            channel.read(target.asSlice(done, length).asByteBuffer(), start + offset + done);
        if (count < 0) {
          throw new EOFException("the file was cut short");
        }
        done += count;
      }
    }
    // Afterwards, so that a change during the read is seen too.
    if (!Version.of(file).equals(version)) {
      throw new IOException("the file has changed since it was opened");
    }
  }

  @Override
  public String toString() {
    return file.toString();
  }
}
