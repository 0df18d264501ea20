package dev.headroom.backend.tornado;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.ref.Cleaner;
import java.util.function.Function;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * Arrays that have a type and a length, but no contents on the host.
 *
 * <p>Their segment is closed, so Java code that reads one fails and does not see zeros. TornadoVM's
 * native code ignores that, and so that an ordinary plan cannot crash on one, the addresses are
 * real: {@code calloc}'s, whose pages cost nothing until they are touched.
 */
final class Placeholders {
  private static final Cleaner CLEANER = Cleaner.create();
  private static final MethodHandle CALLOC =
      libc("calloc", FunctionDescriptor.of(ADDRESS, JAVA_LONG, JAVA_LONG));
  private static final MethodHandle FREE = libc("free", FunctionDescriptor.ofVoid(ADDRESS));

  private Placeholders() {}

  static <T extends TornadoNativeArray> T make(Function<MemorySegment, T> wrap, long byteSize) {
    if (byteSize < 0 || byteSize > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "A placeholder has from 0 to 2 GiB, not %d bytes; work in tiles".formatted(byteSize));
    }
    long total = Allocation.HEADER_BYTES + byteSize;
    MemorySegment memory = (MemorySegment) call(CALLOC, 1L, total);
    if (memory.address() == 0) {
      throw new OutOfMemoryError("No addresses are left for an array of " + total + " bytes");
    }
    try (Arena arena = Arena.ofShared()) {
      MemorySegment segment = memory.reinterpret(total, arena, null);
      CLEANER.register(segment, () -> call(FREE, memory));
      T array = wrap.apply(segment);
      if (array.getSegmentWithHeader().address() != memory.address()) {
        throw new IllegalArgumentException(
            "The array was made as a copy; pass its class's fromSegmentShallow");
      }
      return array;
    }
  }

  static boolean isOne(Object argument) {
    return argument instanceof TornadoNativeArray array
        && !array.getSegmentWithHeader().scope().isAlive();
  }

  private static MethodHandle libc(String name, FunctionDescriptor descriptor) {
    Linker linker = Linker.nativeLinker();
    return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), descriptor);
  }

  private static Object call(MethodHandle function, Object... arguments) {
    try {
      return function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new LinkageError("The C library could not be called", e);
    }
  }
}
