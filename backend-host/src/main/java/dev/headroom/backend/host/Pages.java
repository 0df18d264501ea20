package dev.headroom.backend.host;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A source of page-aligned memory that it does not touch. An arena would zero what it gives. */
interface Pages {
  long pageBytes();

  /**
   * Returns memory that is freed when the arena closes.
   *
   * @param byteSize a positive multiple of the page size
   */
  MemorySegment allocate(long byteSize, Arena arena);

  static Pages ofThisSystem() {
    // Does nothing, but fails now and not on first use if native calls are forbidden.
    Libc.free(0);
    return Linux.SUPPORTED ? new Mapped(Linux.pageBytes()) : new Malloced();
  }

  /** Straight from Linux, in huge pages where it allows. */
  record Mapped(long pageBytes) implements Pages {
    @Override
    public MemorySegment allocate(long byteSize, Arena arena) {
      boolean huge = byteSize >= Linux.HUGE_PAGE_BYTES;
      long address = Linux.mapAnonymous(byteSize, huge ? Linux.HUGE_PAGE_BYTES : pageBytes);
      if (huge) {
        Linux.advise(address, byteSize, Linux.MADV_HUGEPAGE);
      }
      return MemorySegment.ofAddress(address)
          .reinterpret(byteSize, arena, _ -> Linux.unmap(address, byteSize));
    }
  }

  /** From the C library, which maps and unmaps large blocks one by one. */
  record Malloced() implements Pages {
    @Override
    public long pageBytes() {
      return "Mac OS X".equals(System.getProperty("os.name")) ? 16 << 10 : 4 << 10;
    }

    @Override
    public MemorySegment allocate(long byteSize, Arena arena) {
      long page = pageBytes();
      long block = Libc.malloc(byteSize + page - 1);
      if (block == 0) {
        throw new AllocationRefusedException(
            "The system has no room for " + new ByteSize(byteSize));
      }
      return MemorySegment.ofAddress((block + page - 1) & -page)
          .reinterpret(byteSize, arena, _ -> Libc.free(block));
    }
  }
}
