package dev.headroom.backend.host;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.DeviceException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Set;

/** Linux's memory calls. Nothing else in this class may be used unless {@link #SUPPORTED}. */
final class Linux {
  /** The constants below differ on some other processors. */
  static final boolean SUPPORTED =
      "Linux".equals(System.getProperty("os.name"))
          && Set.of("amd64", "aarch64", "riscv64").contains(System.getProperty("os.arch"));

  static final long HUGE_PAGE_BYTES = 2 << 20;

  static final int MADV_HUGEPAGE = 14;
  static final int MADV_POPULATE_WRITE = 23;
  static final int MADV_COLLAPSE = 25;

  private static final int PROT_NONE = 0;
  private static final int PROT_READ_WRITE = 3;
  private static final int MAP_SHARED_FIXED = 0x01 | 0x10;
  private static final int MAP_PRIVATE_ANONYMOUS = 0x02 | 0x20;
  private static final int MAP_POPULATE = 0x8000;
  private static final int MFD_CLOEXEC = 1;
  private static final int FALLOC_PUNCH_HOLE_KEEP_SIZE = 0x02 | 0x01;
  private static final int MPOL_BIND = 2;
  private static final int ENOMEM = 12;

  private Linux() {}

  static long pageBytes() {
    return Calls.PAGE_BYTES;
  }

  /** Maps untouched private memory. Both numbers are multiples of the page size. */
  static long mapAnonymous(long byteSize, long alignment) {
    return mapAligned(byteSize, alignment, PROT_READ_WRITE);
  }

  /** Takes addresses, and no memory. */
  static long reserve(long byteSize, long alignment) {
    return mapAligned(byteSize, alignment, PROT_NONE);
  }

  /** Replaces whatever is at an address with a part of a file. */
  static void mapFile(long address, long byteSize, int file, long offset, boolean populate) {
    int flags = MAP_SHARED_FIXED | (populate ? MAP_POPULATE : 0);
    call(Calls.MMAP, address, byteSize, PROT_READ_WRITE, flags, file, offset);
  }

  static void unmap(long address, long byteSize) {
    if (byteSize > 0) {
      call(Calls.MUNMAP, address, byteSize);
    }
  }

  /** Returns whether the kernel took the advice, which depends on its age and settings. */
  static boolean advise(long address, long byteSize, int advice) {
    try {
      return (int) Calls.MADVISE.invokeExact(address, byteSize, advice) == 0;
    } catch (Throwable e) {
      throw Libc.unchecked(e);
    }
  }

  /** Makes untouched pages come from the NUMA node that the calling thread runs on now. */
  static void bindToCurrentNode(long address, long byteSize) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment current = arena.allocate(JAVA_INT);
      call(NodeCalls.GETCPU, NodeCalls.SYS_GETCPU, 0L, current.address(), 0L, 0L, 0L, 0L);
      int node = current.get(JAVA_INT, 0);
      MemorySegment mask = arena.allocate(JAVA_LONG, node / Long.SIZE + 1);
      mask.setAtIndex(JAVA_LONG, node / Long.SIZE, 1L << node);
      // The kernel reads one bit fewer than it is told.
      long bits = mask.byteSize() * Byte.SIZE + 1;
      call(
          NodeCalls.MBIND,
          NodeCalls.SYS_MBIND,
          address,
          byteSize,
          (long) MPOL_BIND,
          mask.address(),
          bits,
          0L);
    }
  }

  static boolean hasMemoryFiles() {
    return SUPPORTED && Linker.nativeLinker().defaultLookup().find("memfd_create").isPresent();
  }

  /** Creates an empty file in memory, and returns its descriptor. */
  static int createMemoryFile(String name) {
    try (Arena arena = Arena.ofConfined()) {
      return (int) call(FileCalls.MEMFD_CREATE, arena.allocateFrom(name), MFD_CLOEXEC);
    }
  }

  static void resize(int file, long byteSize) {
    call(FileCalls.FTRUNCATE, file, byteSize);
  }

  /** Frees the memory behind a part of a file. */
  static void punchHole(int file, long offset, long byteSize) {
    call(FileCalls.FALLOCATE, file, FALLOC_PUNCH_HOLE_KEEP_SIZE, offset, byteSize);
  }

  static void close(int file) {
    call(FileCalls.CLOSE, file);
  }

  private static long mapAligned(long byteSize, long alignment, int protection) {
    long slack = alignment - Calls.PAGE_BYTES;
    long start = call(Calls.MMAP, 0L, byteSize + slack, protection, MAP_PRIVATE_ANONYMOUS, -1, 0L);
    long aligned = (start + slack) & -alignment;
    unmap(start, aligned - start);
    unmap(aligned + byteSize, start + slack - aligned);
    return aligned;
  }

  private static long call(Call call, Object... arguments) {
    long result;
    int errno;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
      result = (long) call.handle.invokeExact(state, arguments);
      errno = state.get(JAVA_INT, Call.ERRNO_OFFSET);
    } catch (Throwable e) {
      throw Libc.unchecked(e);
    }
    if (result != -1) {
      return result;
    }
    if (errno == ENOMEM) {
      throw new AllocationRefusedException(
          "The system refused %s: it is out of memory or addresses, or at vm.max_map_count"
              .formatted(call.name));
    }
    throw new DeviceException("%s failed with errno %d".formatted(call.name, errno));
  }

  /** A function that returns -1 and sets {@code errno} when it fails. */
  private record Call(String name, MethodHandle handle) {
    static final long ERRNO_OFFSET =
        Linker.Option.captureStateLayout()
            .byteOffset(MemoryLayout.PathElement.groupElement("errno"));

    static Call of(String name, MemoryLayout result, MemoryLayout... parameters) {
      MethodHandle handle =
          Libc.bind(
                  name,
                  FunctionDescriptor.of(result, parameters),
                  Linker.Option.captureCallState("errno"))
              .asSpreader(Object[].class, parameters.length);
      return new Call(name, handle.asType(handle.type().changeReturnType(long.class)));
    }
  }

  private static final class Calls {
    static final Call GETPAGESIZE = Call.of("getpagesize", JAVA_INT);
    static final Call MMAP =
        Call.of("mmap", JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG);
    static final Call MUNMAP = Call.of("munmap", JAVA_INT, JAVA_LONG, JAVA_LONG);
    static final MethodHandle MADVISE =
        Libc.bind("madvise", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    static final long PAGE_BYTES = call(GETPAGESIZE);
  }

  /** By number, since the C library has no {@code mbind}. */
  private static final class NodeCalls {
    static final boolean X86 = "amd64".equals(System.getProperty("os.arch"));
    static final long SYS_GETCPU = X86 ? 309 : 168;
    static final long SYS_MBIND = X86 ? 237 : 235;
    static final MethodHandle SYSCALL =
        Libc.bind(
                "syscall",
                FunctionDescriptor.of(
                    JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG,
                    JAVA_LONG),
                Linker.Option.firstVariadicArg(1),
                Linker.Option.captureCallState("errno"))
            .asSpreader(Object[].class, 7);
    static final Call GETCPU = new Call("getcpu", SYSCALL);
    static final Call MBIND = new Call("mbind", SYSCALL);
  }

  /** Bound apart, since old C libraries lack the first. */
  private static final class FileCalls {
    static final Call MEMFD_CREATE = Call.of("memfd_create", JAVA_INT, ADDRESS, JAVA_INT);
    static final Call FTRUNCATE = Call.of("ftruncate", JAVA_INT, JAVA_INT, JAVA_LONG);
    static final Call FALLOCATE =
        Call.of("fallocate", JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);
    static final Call CLOSE = Call.of("close", JAVA_INT, JAVA_INT);
  }
}
