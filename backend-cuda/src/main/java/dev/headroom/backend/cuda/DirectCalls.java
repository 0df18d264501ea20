package dev.headroom.backend.cuda;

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
import java.util.Collection;
import java.util.Optional;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import jcuda.driver.CUresult;

/**
 * The driver calls that JCuda gets wrong, and their counterparts, through {@code
 * java.lang.foreign}. JCuda garbles the structs of virtual memory, and cannot return pinned memory
 * of 2 GiB or more. Strided copies take a struct too. Each method returns the driver's status.
 */
final class DirectCalls {
  private static final int HOST_ALLOC_PORTABLE = 1;
  private static final int ALLOCATION_TYPE_PINNED = 1;
  private static final int LOCATION_TYPE_DEVICE = 1;
  private static final int ACCESS_READ_WRITE = 3;
  private static final int GRANULARITY_MINIMUM = 0;

  // CUmemAllocationProp is 32 bytes: type, handle types, location type and id, then zeroes.
  private static final int PROPERTIES_INTS = 8;

  private static final SymbolLookup DRIVER = NativeLibraries.driver();
  private static final MethodHandle ERROR_NAME = find("cuGetErrorName", JAVA_INT, ADDRESS);
  private static final MethodHandle ERROR_STRING = find("cuGetErrorString", JAVA_INT, ADDRESS);
  private static final MethodHandle HOST_ALLOC =
      find("cuMemHostAlloc", ADDRESS, JAVA_LONG, JAVA_INT);
  private static final MethodHandle FREE_HOST = find("cuMemFreeHost", ADDRESS);
  private static final MethodHandle GRANULARITY =
      find("cuMemGetAllocationGranularity", ADDRESS, ADDRESS, JAVA_INT);
  private static final MethodHandle RESERVE =
      find("cuMemAddressReserve", ADDRESS, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle ADDRESS_FREE = find("cuMemAddressFree", JAVA_LONG, JAVA_LONG);
  private static final MethodHandle CREATE =
      find("cuMemCreate", ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG);
  private static final MethodHandle RELEASE = find("cuMemRelease", JAVA_LONG);
  private static final MethodHandle MAP =
      find("cuMemMap", JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle UNMAP = find("cuMemUnmap", JAVA_LONG, JAVA_LONG);
  private static final MethodHandle SET_ACCESS =
      find("cuMemSetAccess", JAVA_LONG, JAVA_LONG, ADDRESS, JAVA_LONG);
  private static final MethodHandle COPY_3D = find("cuMemcpy3DAsync_v2", ADDRESS, JAVA_LONG);

  private static final MethodHandle CAPTURE_INFO =
      find(
          "cuStreamGetCaptureInfo_v2",
          JAVA_LONG,
          ADDRESS,
          ADDRESS,
          JAVA_LONG,
          JAVA_LONG,
          JAVA_LONG);

  private DirectCalls() {}

  /** Initialises this class, so that a missing function fails the probe and no later call. */
  static void link() {}

  static Optional<String> errorName(int status) {
    return errorText(ERROR_NAME, status);
  }

  static Optional<String> errorString(int status) {
    return errorText(ERROR_STRING, status);
  }

  static int cuMemHostAlloc(long[] address, long byteSize) {
    return withResult(address, out -> invoke(HOST_ALLOC, out, byteSize, HOST_ALLOC_PORTABLE));
  }

  static int cuMemFreeHost(long address) {
    return invoke(FREE_HOST, MemorySegment.ofAddress(address));
  }

  static int cuMemGetAllocationGranularity(long[] bytes, int device) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment properties = properties(arena, device);
      return withResult(bytes, out -> invoke(GRANULARITY, out, properties, GRANULARITY_MINIMUM));
    }
  }

  static int cuMemAddressReserve(long[] address, long byteSize, long alignment) {
    return withResult(address, out -> invoke(RESERVE, out, byteSize, alignment, 0L, 0L));
  }

  static int cuMemAddressFree(long address, long byteSize) {
    return invoke(ADDRESS_FREE, address, byteSize);
  }

  static int cuMemCreate(long[] handle, long byteSize, int device) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment properties = properties(arena, device);
      return withResult(handle, out -> invoke(CREATE, out, byteSize, properties, 0L));
    }
  }

  static int cuMemRelease(long handle) {
    return invoke(RELEASE, handle);
  }

  static int cuMemMap(long address, long byteSize, long handle) {
    return invoke(MAP, address, byteSize, 0L, handle, 0L);
  }

  static int cuMemUnmap(long address, long byteSize) {
    return invoke(UNMAP, address, byteSize);
  }

  static int cuMemSetAccess(long address, long byteSize, Collection<Integer> devices) {
    // Each CUmemAccessDesc is a location's type and id, then flags.
    int[] rights =
        devices.stream()
            .flatMapToInt(device -> IntStream.of(LOCATION_TYPE_DEVICE, device, ACCESS_READ_WRITE))
            .toArray();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment descriptors = arena.allocateFrom(JAVA_INT, rights);
      return invoke(SET_ACCESS, address, byteSize, descriptors, (long) devices.size());
    }
  }

  /** JCuda has dropped it. */
  static int cuStreamGetCaptureInfo(long stream, int[] capture, long[] id) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment state = arena.allocate(JAVA_INT);
      int status = withResult(id, out -> invoke(CAPTURE_INFO, stream, state, out, 0L, 0L, 0L));
      capture[0] = state.get(JAVA_INT, 0);
      return status;
    }
  }

  /** Every lease of a block may make this call, so it boxes nothing. */
  static int cuMemcpy3DAsync(Copy3d copy, long stream) {
    try (Arena arena = Arena.ofConfined()) {
      return (int) COPY_3D.invokeExact(copy.toStruct(arena), stream);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError("A downcall throws no checked exception", e);
    }
  }

  private static MemorySegment properties(Arena arena, int device) {
    MemorySegment properties = arena.allocate(PROPERTIES_INTS * JAVA_INT.byteSize(), Long.BYTES);
    properties.setAtIndex(JAVA_INT, 0, ALLOCATION_TYPE_PINNED);
    properties.setAtIndex(JAVA_INT, 2, LOCATION_TYPE_DEVICE);
    properties.setAtIndex(JAVA_INT, 3, device);
    return properties;
  }

  private static Optional<String> errorText(MethodHandle function, int status) {
    long[] text = new long[1];
    if (withResult(text, out -> invoke(function, status, out)) != CUresult.CUDA_SUCCESS) {
      return Optional.empty();
    }
    return Optional.of(
        MemorySegment.ofAddress(text[0]).reinterpret(Integer.MAX_VALUE).getString(0));
  }

  private static int withResult(long[] result, ToIntFunction<MemorySegment> call) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment out = arena.allocate(JAVA_LONG);
      int status = call.applyAsInt(out);
      result[0] = out.get(JAVA_LONG, 0);
      return status;
    }
  }

  private static MethodHandle find(String name, MemoryLayout... parameters) {
    return Linker.nativeLinker()
        .downcallHandle(DRIVER.findOrThrow(name), FunctionDescriptor.of(JAVA_INT, parameters));
  }

  // Boxing is lost in these calls, each of which enters the kernel.
  static int invoke(MethodHandle function, Object... arguments) {
    try {
      return (int) function.invokeWithArguments(arguments);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError("A downcall throws no checked exception", e);
    }
  }
}
