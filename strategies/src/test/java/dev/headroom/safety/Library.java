package dev.headroom.safety;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Lease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.Supplier;

/** Stands for native code that keeps raw pointers into a region, and runs on the calling thread. */
final class Library {
  private Library() {}

  static MemorySegment at(long address, long size) {
    return MemorySegment.ofAddress(address).reinterpret(size);
  }

  /** Runs it under a lease, once the region's contents have arrived. */
  static <T> T call(LeaseRequest<Lease> request, Supplier<T> code) {
    try (Lease lease = request.acquire()) {
      lease.stream().synchronize();
      return code.get();
    }
  }

  static void run(LeaseRequest<Lease> request, Runnable code) {
    call(
        request,
        () -> {
          code.run();
          return true;
        });
  }

  static long allocateFilled(Region region, long size, int value) {
    long address = region.allocate(size);
    at(address, size).fill((byte) value);
    return address;
  }

  static void assertFilled(long address, long size, int value) {
    assertThat(at(address, size).mismatch(MemorySegment.ofArray(Rig.filled(size, value))))
        .as("the first byte that is not %d", value)
        .isEqualTo(-1);
  }

  /** Calls a region's C function. */
  static long malloc(MemorySegment function, long size) {
    try {
      return (long)
          Linker.nativeLinker()
              .downcallHandle(
                  function, FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG))
              .invokeExact(size);
    } catch (Throwable e) {
      throw new AssertionError(e);
    }
  }

  static void free(MemorySegment function, long address) {
    try {
      Linker.nativeLinker()
          .downcallHandle(function, FunctionDescriptor.ofVoid(ValueLayout.JAVA_LONG))
          .invokeExact(address);
    } catch (Throwable e) {
      throw new AssertionError(e);
    }
  }
}
