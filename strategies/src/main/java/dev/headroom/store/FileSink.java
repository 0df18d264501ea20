package dev.headroom.store;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Objects;

record FileSink(Path file, long start, long byteSize) implements Sink {
  FileSink {
    FileSource.requireRange(start, byteSize);
  }

  @Override
  public void write(long offset, MemorySegment bytes) throws IOException {
    Objects.checkFromIndexSize(offset, bytes.byteSize(), byteSize);
    try (FileChannel channel = FileChannel.open(file, CREATE, WRITE)) {
      for (long done = 0; done < bytes.byteSize(); ) {
        long length = Math.min(FileSource.LARGEST_CALL_BYTES, bytes.byteSize() - done);
        done += channel.write(bytes.asSlice(done, length).asByteBuffer(), start + offset + done);
      }
    }
  }

  @Override
  public String toString() {
    return file.toString();
  }
}
