package dev.headroom.onnxruntime;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.ByteOrder;
import java.util.HexFormat;

/**
 * Turns an allocator's null, through which the engine would write, into {@code std::bad_alloc},
 * which it reports as it does its own. No exception can pass through Java's frames, so a few
 * instructions throw it once those have returned.
 */
final class BadAlloc {
  private static final long PAGE_BYTES = 4096;
  private static final int READ_WRITE = 3;
  private static final int READ_EXECUTE = 5;
  private static final int PRIVATE_ANONYMOUS = 0x22;

  private BadAlloc() {}

  /** Wraps a C function until the arena closes. Except on Linux for x86-64 it returns the same. */
  static MemorySegment insteadOfNull(MemorySegment function, Arena arena) {
    if (!System.getProperty("os.name", "").startsWith("Linux")
        || !System.getProperty("os.arch", "").equals("amd64")) {
      return function;
    }
    MemorySegment thrower =
        SymbolLookup.libraryLookup("libstdc++.so.6", arena).findOrThrow("_ZSt17__throw_bad_allocv");
    MemorySegment mapped =
        (MemorySegment)
            OrtApi.call(
                libc("mmap"), ADDRESS, 0L, PAGE_BYTES, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0L);
    if (mapped.address() == -1) {
      return function;
    }
    MemorySegment page =
        mapped.reinterpret(
            PAGE_BYTES, arena, own -> OrtApi.call(libc("munmap"), JAVA_INT, own, PAGE_BYTES));
    HexFormat hex = HexFormat.of();
    // It throws by a jump, so the unwinder meets no frame of its own.
    page.asByteBuffer()
        .order(ByteOrder.LITTLE_ENDIAN)
        .put(hex.parseHex("5048b8")) // push rax; mov rax, function
        .putLong(function.address())
        .put(hex.parseHex("ffd059")) // call rax; pop rcx
        .put(hex.parseHex("4885c07401c3")) // test rax, rax; jz next; ret
        .put(hex.parseHex("48b8")) // next: mov rax, thrower
        .putLong(thrower.address())
        .put(hex.parseHex("ffe0")); // jmp rax
    int status = (int) OrtApi.call(libc("mprotect"), JAVA_INT, page, PAGE_BYTES, READ_EXECUTE);
    return status == 0 ? page : function;
  }

  private static MemorySegment libc(String name) {
    return Linker.nativeLinker().defaultLookup().findOrThrow(name);
  }
}
