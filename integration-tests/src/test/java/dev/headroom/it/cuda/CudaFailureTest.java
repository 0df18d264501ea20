package dev.headroom.it.cuda;

import static jcuda.driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS;
import static jcuda.driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY;
import static jcuda.driver.CUresult.CUDA_ERROR_UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.VirtualMemory;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.backend.cuda.CudaBackend;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import jcuda.driver.CUresult;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CudaFailureTest extends StandInFixture {
  @ParameterizedTest
  @CsvSource({"false,999", "true,999", "false,2", "true,2"})
  void anErrorAtAnyCallIsNamedAndLeaksNothing(boolean exceptions, int status) {
    JCudaDriver.setExceptionsEnabled(exceptions);
    long handles = driver.liveHandles();
    Set<String> hit = new TreeSet<>();
    for (int skip = 0; ; skip++) {
      List<Device> opened = new ArrayList<>();
      driver.inject("", skip, status);
      Throwable failure = failureOf(() -> useEverything(opened));
      String function = driver.takeInjected().orElse(null);
      opened.forEach(Device::close);
      assertThat(driver.liveHandles()).as(function).isEqualTo(handles);
      assertThat(driver.takeViolations()).as(function).isEmpty();
      if (function == null) {
        assertThat(failure).isNull();
        break;
      }
      hit.add(function);
      assertThat(failure)
          .as(function)
          .isExactlyInstanceOf(
              status == CUDA_ERROR_OUT_OF_MEMORY
                  ? AllocationRefusedException.class
                  : DeviceException.class)
          .hasMessageStartingWith(function)
          .hasMessageContaining(CUresult.stringFor(status));
    }
    assertThat(hit)
        .contains("cuCtxPopCurrent", "cuMemSetAccess", "cuMemcpyPeerAsync", "cuMemcpy3DAsync")
        .hasSize(34);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cuStreamSynchronize",
        "cuStreamDestroy",
        "cuEventDestroy",
        "cuMemFree",
        "cuMemFreeHost"
      })
  void aFailedReleaseIsReportedAndTheRestIsStillReleased(String function) {
    long handles = driver.liveHandles();
    List<Device> opened = new ArrayList<>();
    useEverything(opened);
    opened.getLast().close();
    driver.inject(function, 0, CUDA_ERROR_UNKNOWN);
    assertThatThrownBy(opened.getFirst()::close).hasMessageStartingWith(function);
    assertThat(driver.liveHandles() - handles)
        .isEqualTo(function.equals("cuStreamSynchronize") ? 0 : 1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void failedWorkIsReportedByWaitsButNotByClosing(boolean exceptions) {
    JCudaDriver.setExceptionsEnabled(exceptions);
    DeviceStream stream = device.newStream();
    DeviceEvent event = device.newEvent();
    device.transfer().upload(stream, pinned(device, 8), device.allocator().allocate(8), 0);
    event.record(stream);
    VirtualMemory virtual = device.allocator().virtualMemory().orElseThrow();
    virtual.reserve(GRANULE).map(0, virtual.allocateGranule());
    driver.set(StandInDriver.Setting.WORK_FAILURE, CUDA_ERROR_ILLEGAL_ADDRESS);

    for (Runnable asking :
        List.<Runnable>of(stream::synchronize, event::synchronize, event::isDone)) {
      assertThatThrownBy(asking::run)
          .isExactlyInstanceOf(DeviceException.class)
          .hasMessageContaining("CUDA_ERROR_ILLEGAL_ADDRESS");
    }
    stream.close();
    device.close();
    assertThat(driver.liveBytes(0) + driver.livePinnedBytes()).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuCtxGetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent"})
  void closingIgnoresADriverThatIsShuttingDown(String function) {
    DeviceMemory memory = device.allocator().allocate(8);
    driver.inject(function, 0, CUresult.CUDA_ERROR_DEINITIALIZED);
    assertThat(failureOf(memory::close)).isNull();
    assertThat(driver.takeInjected()).hasValue(function);
  }

  @ParameterizedTest
  @CsvSource({
    "cuInit, 100, CUDA_VISIBLE_DEVICES",
    "cuInit, 34, stubs folder",
    "cuInit, 12345, CUDA error 12345",
    "cuDeviceGetCount, 999, cuDeviceGetCount",
    "cuDeviceGetName, 999, cuDeviceGetName",
    "cuDeviceTotalMem, 999, cuDeviceTotalMem"
  })
  void aFailedProbeGivesAReason(String function, int status, String reason) {
    driver.inject(function, 0, status);
    Backend backend = new CudaBackend();
    assertThat(backend.availability().reason().orElseThrow()).contains(reason);
    assertThatThrownBy(() -> backend.open(0)).isInstanceOf(BackendUnavailableException.class);
  }

  // On a thread of its own, since a failed pop leaves a context current.
  private static Throwable failureOf(Runnable action) {
    return CompletableFuture.runAsync(action, task -> new Thread(task).start())
        .handle((_, failure) -> failure == null ? null : failure.getCause())
        .join();
  }

  private void useEverything(List<Device> opened) {
    opened.add(Cuda.backend().open(0));
    opened.add(Cuda.adopt(Cuda.context(second)));
    Device near = opened.getFirst();
    Allocator allocator = near.allocator();
    Transfer transfer = near.transfer();
    DeviceMemory memory = allocator.allocate(allocator.freeBytes().orElseThrow() >> 20);
    MemorySegment host = pinned(near, 8);
    VirtualMemory virtual = allocator.virtualMemory().orElseThrow();
    VirtualMemory.AddressRange range = virtual.reserve(2 * GRANULE);
    range.map(0, virtual.allocateGranule());
    range.map(GRANULE, virtual.allocateGranule());
    range.unmap(GRANULE);

    DeviceStream stream = near.newStream();
    DeviceEvent event = near.newEvent();
    transfer.upload(stream, host, memory, 0);
    transfer.fill(stream, range, 0, 8, (byte) 1);
    transfer.copy(stream, range, 0, memory, 8, 8);
    transfer.copy(stream, memory, 0, opened.getLast().allocator().allocate(8), 0, 8);
    transfer.download(stream, memory, 8, host);
    StridedCopy.Side rows = new StridedCopy.Side(0, 4, 8);
    transfer.uploadStrided(stream, host, memory, new StridedCopy(2, 2, 1, rows, rows));
    event.record(stream);
    Cuda.adopt(near, new CUstream()).waitFor(event);
    assertThat(event.isDone()).isFalse();
    event.synchronize();
    stream.synchronize();
  }
}
