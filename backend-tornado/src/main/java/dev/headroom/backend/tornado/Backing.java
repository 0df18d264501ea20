package dev.headroom.backend.tornado;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.support.OpenClLoader;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Set;

/**
 * Has the driver put memory behind a new buffer. Drivers put that off until its first use, and
 * TornadoVM only prints a refusal there and goes on, so this calls OpenCL itself.
 */
final class Backing {
  private static final int CL_MEM_CONTEXT = 0x1106;
  private static final long CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED = 2;

  /** No memory for the object, out of resources, and out of host memory. */
  private static final Set<Integer> NO_ROOM = Set.of(-4, -5, -6);

  private static final long NULL = 0;

  private final MethodHandle describeBuffer;
  private final MethodHandle createQueue;
  private final MethodHandle migrate;
  private final MethodHandle finish;
  private final MethodHandle releaseQueue;

  Backing(SymbolLookup library) {
    // buffer, name, size, value, returned size
    describeBuffer =
        link(
            library,
            "clGetMemObjectInfo",
            JAVA_INT,
            JAVA_LONG,
            JAVA_INT,
            JAVA_LONG,
            ADDRESS,
            JAVA_LONG);
    // context, device, properties, status
    createQueue =
        link(library, "clCreateCommandQueue", JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS);
    // queue, count, buffers, flags, wait count, wait list, event
    migrate =
        link(
            library,
            "clEnqueueMigrateMemObjects",
            JAVA_INT,
            JAVA_LONG,
            JAVA_INT,
            ADDRESS,
            JAVA_LONG,
            JAVA_INT,
            JAVA_LONG,
            JAVA_LONG);
    finish = link(library, "clFinish", JAVA_INT, JAVA_LONG);
    releaseQueue = link(library, "clReleaseCommandQueue", JAVA_INT, JAVA_LONG);
  }

  static SymbolLookup openCl() {
    return OpenClLoader.open(name -> SymbolLookup.libraryLookup(name, Arena.global()));
  }

  private static MethodHandle link(
      SymbolLookup library, String function, MemoryLayout result, MemoryLayout... arguments) {
    return Linker.nativeLinker()
        .downcallHandle(library.findOrThrow(function), FunctionDescriptor.of(result, arguments));
  }

  /** Takes the driver's handles, and throws unless the buffer is then on that device. */
  void require(long buffer, long device, long byteSize) {
    int status;
    try (Arena arena = Arena.ofConfined()) {
      status = migrate(buffer, device, arena);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
    if (NO_ROOM.contains(status)) {
      throw new AllocationRefusedException(
          "The driver has no room for %s (OpenCL's status %d); lower the budget"
              .formatted(new ByteSize(byteSize), status));
    }
    if (status != 0) {
      throw new DeviceException("Allocating failed with OpenCL's status " + status);
    }
  }

  private int migrate(long buffer, long device, Arena arena) throws Throwable {
    MemorySegment context = arena.allocate(JAVA_LONG);
    int status =
        (int) describeBuffer.invokeExact(buffer, CL_MEM_CONTEXT, context.byteSize(), context, NULL);
    if (status != 0) {
      return status;
    }
    MemorySegment creation = arena.allocate(JAVA_INT);
    long queue = (long) createQueue.invokeExact(context.get(JAVA_LONG, 0), device, 0L, creation);
    if (queue == NULL) {
      return creation.get(JAVA_INT, 0);
    }
    try {
      MemorySegment buffers = arena.allocateFrom(JAVA_LONG, buffer);
      status =
          (int)
              migrate.invokeExact(
                  queue, 1, buffers, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
      return status == 0 ? (int) finish.invokeExact(queue) : status;
    } finally {
      var _ = (int) releaseQueue.invokeExact(queue);
    }
  }
}
