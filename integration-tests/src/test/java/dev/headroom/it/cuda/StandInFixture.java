package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static jcuda.driver.JCudaDriver.cuCtxGetCurrent;
import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.MemorySegment;
import jcuda.driver.CUcontext;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;

/** Gives each test the driver and both devices, and checks that everything came back. */
@Tag(StandInDriver.TAG)
abstract class StandInFixture {
  static final long MIB = 1 << 20;
  static final long GRANULE = 2 * MIB;

  StandInDriver driver;
  Device device;
  Device second;
  private long handlesBefore;

  @BeforeEach
  void openDevices() {
    driver = StandInDriver.load();
    handlesBefore = driver.liveHandles();
    device = Cuda.backend().open(0);
    second = Cuda.backend().open(1);
  }

  @AfterEach
  void closeDevices() {
    if (driver == null) {
      return;
    }
    JCudaDriver.setExceptionsEnabled(false);
    assertThat(cuCtxSetCurrent(new CUcontext())).isZero();
    device.close();
    second.close();
    driver.close();
    assertThat(driver.liveHandles()).isEqualTo(handlesBefore);
  }

  static MemorySegment pinned(Device device, long byteSize) {
    return device.allocator().allocatePinned(byteSize).segment();
  }

  static byte[] read(DeviceStream stream, DeviceMemory memory, long offset, int byteSize) {
    try (PinnedMemory host = memory.device().allocator().allocatePinned(byteSize)) {
      memory.device().transfer().download(stream, memory, offset, host.segment());
      stream.synchronize();
      return host.segment().toArray(JAVA_BYTE);
    }
  }

  static CUcontext currentContext() {
    CUcontext current = new CUcontext();
    assertThat(cuCtxGetCurrent(current)).isZero();
    return current;
  }
}
