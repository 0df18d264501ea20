package dev.headroom.onnxruntime;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.headroom.api.Allocator;
import dev.headroom.api.PinnedMemory;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Memory for the last operator of a run that no budget has room for. The CPU gets a mapped
 * temporary file, whose pages the system can take back. A GPU can address only pinned memory.
 */
final class LastResort {
  private final @Nullable Allocator pinning;
  private final Map<Long, Runnable> releases = new ConcurrentHashMap<>();

  /** Takes null for the CPU. */
  LastResort(@Nullable Allocator pinning) {
    this.pinning = pinning;
  }

  /** 0 if the disk is too small. */
  long allocate(long byteSize) throws IOException {
    long size = Math.max(1, byteSize);
    if (pinning == null) {
      return map(size);
    }
    PinnedMemory memory = pinning.allocatePinned(size);
    releases.put(memory.segment().address(), memory::close);
    return memory.segment().address();
  }

  @SuppressWarnings("MustBeClosedChecker") // It closes when the memory is freed.
  private long map(long size) throws IOException {
    // An interrupt would close the channel.
    boolean wasInterrupted = Thread.interrupted();
    Arena arena = Arena.ofShared();
    Path path = Files.createTempFile("headroom-", ".overflow");
    try (FileChannel file = FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE)) {
      // The file is sparse, and a write that finds the disk full is a fatal signal.
      if (size > Objects.requireNonNull(path.getParent()).toFile().getUsableSpace() / 2) {
        arena.close();
        return 0;
      }
      long address = file.map(FileChannel.MapMode.READ_WRITE, 0, size, arena).address();
      releases.put(address, arena::close);
      return address;
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** False if the address is not one of its own. */
  boolean free(long address) {
    Runnable release = releases.isEmpty() ? null : releases.remove(address);
    if (release != null) {
      release.run();
    }
    return release != null;
  }
}
