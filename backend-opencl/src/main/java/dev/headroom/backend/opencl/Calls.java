package dev.headroom.backend.opencl;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.IntSupplier;
import org.jocl.CL;
import org.jocl.CLException;
import org.jocl.NativePointerObject;
import org.jocl.Pointer;
import org.jocl.Sizeof;
import org.jspecify.annotations.Nullable;

/** Checks JOCL's calls, with the same outcome whether its global exceptions are on or off. */
final class Calls {
  private Calls() {}

  /** One of the {@code clGet…Info} functions, bound to its object and parameter. */
  interface Query {
    int get(long byteSize, @Nullable Pointer value, long @Nullable [] sizeOut);
  }

  /** Turns a failed call into the exception that suits its caller. */
  interface Failure {
    RuntimeException of(String function, int status);
  }

  static int status(IntSupplier call) {
    try {
      return call.getAsInt();
    } catch (CLException e) {
      return e.getStatus();
    }
  }

  /** For a call that waits for the device, and would hold a virtual thread's carrier meanwhile. */
  static int slowStatus(IntSupplier call) {
    if (!Thread.currentThread().isVirtual()) {
      return status(call);
    }
    return CompletableFuture.supplyAsync(
            () -> status(call), Thread.ofPlatform().name("headroom-opencl-wait").daemon()::start)
        .join();
  }

  static void check(String function, IntSupplier call) {
    check(function, Calls::failure, call);
  }

  static void check(String function, Failure failure, IntSupplier call) {
    int status = status(call);
    if (status != CL.CL_SUCCESS) {
      throw failure.of(function, status);
    }
  }

  /** Calls a function that returns an object and reports its status through the last argument. */
  static <T> T create(String function, Failure failure, Function<int[], T> call) {
    int[] status = new int[1];
    T created;
    try {
      created = call.apply(status);
    } catch (CLException e) {
      throw failure.of(function, e.getStatus());
    }
    if (status[0] != CL.CL_SUCCESS) {
      throw failure.of(function, status[0]);
    }
    return created;
  }

  static DeviceException failure(String function, int status) {
    return new DeviceException(describe(function, status));
  }

  /** For the calls of an allocation, where running out of room is no fault of the device. */
  static Failure refusing(String kind, long byteSize) {
    return (function, status) ->
        switch (status) {
          case CL.CL_MEM_OBJECT_ALLOCATION_FAILURE,
              CL.CL_OUT_OF_RESOURCES,
              CL.CL_OUT_OF_HOST_MEMORY,
              CL.CL_INVALID_BUFFER_SIZE ->
              new AllocationRefusedException(
                  "The OpenCL driver has no room for %s of %s: %s"
                      .formatted(new ByteSize(byteSize), kind, describe(function, status)));
          default -> failure(function, status);
        };
  }

  static String describe(String function, int status) {
    return "%s failed with %s (%d)".formatted(function, CL.stringFor_errorCode(status), status);
  }

  static int queryInt(String function, Query query) {
    int[] value = new int[1];
    check(function, () -> query.get(Sizeof.cl_int, Pointer.to(value), null));
    return value[0];
  }

  static long queryLong(String function, Query query) {
    long[] value = new long[1];
    check(function, () -> query.get(Sizeof.cl_long, Pointer.to(value), null));
    return value[0];
  }

  static <T extends NativePointerObject> T queryHandle(String function, T blank, Query query) {
    check(function, () -> query.get(Sizeof.POINTER, Pointer.to(blank), null));
    return blank;
  }

  static String queryText(String function, Query query) {
    long[] size = new long[1];
    check(function, () -> query.get(0, null, size));
    byte[] text = new byte[Math.toIntExact(size[0])];
    check(function, () -> query.get(text.length, Pointer.to(text), null));
    return new String(text, StandardCharsets.UTF_8).trim(); // trim() also drops the final NUL
  }
}
