package dev.headroom.benchmarks.gpu;

import static dev.headroom.benchmarks.gpu.Gpu.check;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.List;

/**
 * {@code cuMemAllocAsync} at its fastest: called without JNI, on a pool that never gives memory
 * back. For a thread whose context is current.
 */
final class DriverPool {
  // From cuda.h.
  private static final int RELEASE_THRESHOLD = 4;
  private static final int STREAM_NON_BLOCKING = 1;

  private static final SymbolLookup DRIVER =
      SymbolLookup.libraryLookup("libcuda.so.1", Arena.global());
  private static final MethodHandle ALLOCATE =
      function("cuMemAllocAsync", ADDRESS, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle FREE = function("cuMemFreeAsync", JAVA_LONG, JAVA_LONG);

  private final MemorySegment result = Arena.global().allocate(JAVA_LONG);
  private final long stream;

  DriverPool() {
    setUp("cuStreamCreate", List.of(ADDRESS, JAVA_INT), result, STREAM_NON_BLOCKING);
    stream = result.get(JAVA_LONG, 0);
    setUp("cuCtxGetDevice", List.of(ADDRESS), result);
    setUp("cuDeviceGetDefaultMemPool", List.of(ADDRESS, JAVA_INT), result, result.get(JAVA_INT, 0));
    long pool = result.get(JAVA_LONG, 0);
    result.set(JAVA_LONG, 0, -1);
    setUp(
        "cuMemPoolSetAttribute",
        List.of(JAVA_LONG, JAVA_INT, ADDRESS),
        pool,
        RELEASE_THRESHOLD,
        result);
  }

  long allocate(long byteSize) {
    int status;
    try {
      status = (int) ALLOCATE.invokeExact(result, byteSize, stream);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
    check("cuMemAllocAsync", status);
    return result.get(JAVA_LONG, 0);
  }

  void free(long address) {
    int status;
    try {
      status = (int) FREE.invokeExact(address, stream);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
    check("cuMemFreeAsync", status);
  }

  private static void setUp(String name, List<MemoryLayout> parameters, Object... arguments) {
    int status;
    try {
      status =
          (int)
              function(name, parameters.toArray(MemoryLayout[]::new))
                  .invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("Cannot call " + name, e);
    }
    check(name, status);
  }

  private static MethodHandle function(String name, MemoryLayout... parameters) {
    return Linker.nativeLinker()
        .downcallHandle(DRIVER.findOrThrow(name), FunctionDescriptor.of(JAVA_INT, parameters));
  }
}
