package dev.headroom.backend.cuda;

import java.util.Objects;
import jcuda.NativePointerObject;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUstream;
import jcuda.runtime.cudaEvent_t;
import jcuda.runtime.cudaStream_t;

/** Reads, copies and makes JCuda's handle objects, which hide their values and are mutable. */
final class Handles {
  private Handles() {}

  static CUdeviceptr pointer(long address) {
    return new Address(address).withByteOffset(0);
  }

  static long valueOf(NativePointerObject handle) {
    return new Reader(handle).value();
  }

  static CUstream copy(CUstream stream) {
    return new CUstream(new cudaStream_t(stream));
  }

  static CUevent copy(CUevent event) {
    return new CUevent(new cudaEvent_t(event));
  }

  static <T> T cast(Class<T> type, Object handle) {
    if (!type.isInstance(Objects.requireNonNull(handle))) {
      throw new IllegalArgumentException(handle + " does not come from the cuda backend");
    }
    return type.cast(handle);
  }

  /** JCuda's copy constructor asks this getter, which yields a plain pointer with any address. */
  private static final class Address extends CUdeviceptr {
    private final long address;

    Address(long address) {
      this.address = address;
    }

    @Override
    protected long getNativePointer() {
      return address;
    }
  }

  private static final class Reader extends NativePointerObject {
    Reader(NativePointerObject handle) {
      super(handle);
    }

    long value() {
      return getNativePointer();
    }
  }
}
