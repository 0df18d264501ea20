package dev.headroom.onnxruntime;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import ai.onnxruntime.OrtException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Arrays;

/** The calls of ONNX Runtime's C API that its Java API lacks. Java must have loaded it first. */
final class OrtApi {
  /** What Java's own binding asks for. Later versions only add to its table and its structs. */
  static final int VERSION = 14;

  // Places in the table.
  private static final int GET_ERROR_CODE = 1;
  private static final int GET_ERROR_MESSAGE = 2;
  private static final int CREATE_ENV = 3;
  private static final int CREATE_MEMORY_INFO = 68;
  private static final int RELEASE_ENV = 92;
  private static final int RELEASE_STATUS = 93;
  private static final int RELEASE_MEMORY_INFO = 94;
  private static final int REGISTER_ALLOCATOR = 176;
  private static final int UNREGISTER_ALLOCATOR = 177;

  private static final int LOG_WARNINGS = 2;
  private static final int DEVICE_ALLOCATOR = 0;
  private static final int DEFAULT_MEMORY = 0;

  private final MemorySegment table;

  OrtApi(Arena arena) {
    // Java loads it from a temporary folder, and the loader then knows it by this name.
    String name =
        System.getProperty("os.name", "").startsWith("Linux")
            ? "libonnxruntime.so.1"
            : System.mapLibraryName("onnxruntime");
    MemorySegment entry = SymbolLookup.libraryLookup(name, arena).findOrThrow("OrtGetApiBase");
    MemorySegment base = (MemorySegment) call(entry, ADDRESS);
    MemorySegment getApi = base.reinterpret(ADDRESS.byteSize()).get(ADDRESS, 0);
    table =
        ((MemorySegment) call(getApi, ADDRESS, VERSION))
            .reinterpret((UNREGISTER_ALLOCATOR + 1) * ADDRESS.byteSize());
  }

  /** Describes a provider's memory, until the arena closes. */
  MemorySegment memoryInfo(String name, int deviceId, Arena arena) throws OrtException {
    MemorySegment out = arena.allocate(ADDRESS);
    checked(
        CREATE_MEMORY_INFO,
        arena.allocateFrom(name),
        DEVICE_ALLOCATOR,
        deviceId,
        DEFAULT_MEMORY,
        out);
    return out.get(ADDRESS, 0).reinterpret(arena, info -> release(RELEASE_MEMORY_INFO, info));
  }

  /** Has the sessions that a call creates take an allocator from the environment, and keep it. */
  <T> T withAllocator(MemorySegment allocator, MemorySegment info, EngineCall<T> call)
      throws OrtException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment out = arena.allocate(ADDRESS);
      // A process has one environment, so this is another reference to Java's.
      checked(CREATE_ENV, LOG_WARNINGS, arena.allocateFrom("headroom"), out);
      MemorySegment environment =
          out.get(ADDRESS, 0).reinterpret(arena, held -> release(RELEASE_ENV, held));
      checked(REGISTER_ALLOCATOR, environment, allocator);
      try {
        return call.call();
      } finally {
        checked(UNREGISTER_ALLOCATOR, environment, info);
      }
    }
  }

  private void checked(int function, Object... arguments) throws OrtException {
    MemorySegment status = (MemorySegment) call(at(function), ADDRESS, arguments);
    if (status.address() != 0) {
      int code = (int) call(at(GET_ERROR_CODE), JAVA_INT, status);
      MemorySegment text = (MemorySegment) call(at(GET_ERROR_MESSAGE), ADDRESS, status);
      String message = text.reinterpret(Integer.MAX_VALUE).getString(0);
      release(RELEASE_STATUS, status);
      throw new OrtException(code, message);
    }
  }

  private void release(int function, MemorySegment object) {
    invoke(at(function), FunctionDescriptor.ofVoid(ADDRESS), object);
  }

  private MemorySegment at(int function) {
    return table.getAtIndex(ADDRESS, function);
  }

  static Object call(MemorySegment function, MemoryLayout result, Object... arguments) {
    MemoryLayout[] types =
        Arrays.stream(arguments)
            .map(
                argument ->
                    switch (argument) {
                      case Integer _ -> JAVA_INT;
                      case Long _ -> JAVA_LONG;
                      default -> ADDRESS;
                    })
            .toArray(MemoryLayout[]::new);
    return invoke(function, FunctionDescriptor.of(result, types), arguments);
  }

  private static Object invoke(
      MemorySegment function, FunctionDescriptor type, Object... arguments) {
    try {
      return Linker.nativeLinker().downcallHandle(function, type).invokeWithArguments(arguments);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError("A downcall throws no checked exception", e);
    }
  }
}
