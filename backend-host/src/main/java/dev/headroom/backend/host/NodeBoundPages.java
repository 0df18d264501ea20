package dev.headroom.backend.host;

import dev.headroom.api.DeviceException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Pages that come from the NUMA node of the thread that allocates them, whoever touches them. */
record NodeBoundPages(Pages source) implements Pages {
  /** Binds one page as a trial, since a kernel or a container may not allow it. */
  static Pages over(Pages source) {
    if (!Linux.SUPPORTED) {
      throw new UnsupportedOperationException(
          "binding memory to a NUMA node needs Linux on x86-64, Arm64 or RISC-V");
    }
    Pages bound = new NodeBoundPages(source);
    try (Arena trial = Arena.ofConfined()) {
      bound.allocate(source.pageBytes(), trial);
    } catch (DeviceException e) {
      throw new UnsupportedOperationException(
          "the kernel has no NUMA support, or this container forbids it (%s)"
              .formatted(e.getMessage()),
          e);
    }
    return bound;
  }

  @Override
  public long pageBytes() {
    return source.pageBytes();
  }

  @Override
  public MemorySegment allocate(long byteSize, Arena arena) {
    MemorySegment pages = source.allocate(byteSize, arena);
    Linux.bindToCurrentNode(pages.address(), byteSize);
    return pages;
  }
}
