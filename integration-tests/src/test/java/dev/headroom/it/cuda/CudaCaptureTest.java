package dev.headroom.it.cuda;

import static jcuda.driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
import static jcuda.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL;
import static jcuda.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamEndCapture;
import static jcuda.driver.JCudaDriver.cuStreamQuery;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.VirtualMemory;
import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import jcuda.driver.CUgraph;
import jcuda.driver.CUgraphExec;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The backend beside a program's capture. */
class CudaCaptureTest extends GraphFixture {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aStreamIsCapturingUntilItsCaptureEndsEvenIfThatIsInvalid(boolean exceptions) {
    CUstream handle = new CUstream();
    assertThat(cuStreamCreate(handle, 0)).isZero();
    DeviceStream blocking = Cuda.adopt(device, handle);
    DeviceStream legacy = Cuda.adopt(device, new CUstream());
    List<DeviceStream> streams = List.of(blocking, legacy, stream);
    assertThat(streams).noneMatch(DeviceStream::isCapturing);

    begin(blocking);
    JCudaDriver.setExceptionsEnabled(exceptions);
    assertThat(streams).map(DeviceStream::isCapturing).containsExactly(true, true, false);
    JCudaDriver.setExceptionsEnabled(false);
    assertThat(cuStreamQuery(handle)).isEqualTo(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assertThat(streams).map(DeviceStream::isCapturing).containsExactly(true, true, false);
    assertThat(cuStreamEndCapture(handle, new CUgraph())).isNotZero();
    assertThat(driver.takeViolations()).hasSize(2);
    assertThat(streams).noneMatch(DeviceStream::isCapturing);
  }

  @Test
  void aClosedOrFailedStreamIsNotCapturing() {
    DeviceStream closed = device.newStream();
    closed.close();
    assertThat(closed.isCapturing()).isFalse();
    set(stream, device.allocator().allocate(1024), 0);
    driver.set(StandInDriver.Setting.WORK_FAILURE, CUDA_ERROR_ILLEGAL_ADDRESS);
    assertThatThrownBy(stream::synchronize).isInstanceOf(DeviceException.class);
    assertThat(stream.isCapturing()).isFalse();
  }

  @Test
  void waitingForOrClosingACapturingStreamIsRefusedAndLeavesTheCaptureValid() {
    DeviceMemory memory = device.allocator().allocate(1024);
    CUgraphExec graph =
        capture(
            stream,
            () -> {
              assertThatIllegalStateException()
                  .isThrownBy(stream::synchronize)
                  .withMessageContaining("end the capture");
              assertThatIllegalStateException()
                  .isThrownBy(stream::close)
                  .withMessageContaining("end the capture");
              set(stream, memory, 5);
            });
    launch(graph, stream);
    assertThat(ints(stream, memory)).containsOnly(5);
  }

  @ParameterizedTest
  @ValueSource(strings = {"capturing", "platform", "virtual"})
  void noCallOnAnyThreadInvalidatesAGlobalCapture(String thread) {
    DeviceMemory memory = device.allocator().allocate(1024);
    CUgraphExec graph =
        capture(
            stream,
            () -> {
              switch (thread) {
                case "capturing" ->
                    assertThat(modeAfterEverything()).isEqualTo(CU_STREAM_CAPTURE_MODE_GLOBAL);
                case "platform" ->
                    assertThat(elsewhere(this::modeAfterEverything))
                        .isEqualTo(CU_STREAM_CAPTURE_MODE_GLOBAL);
                default ->
                    CompletableFuture.runAsync(this::useEverything, Thread::startVirtualThread)
                        .join();
              }
              set(stream, memory, 5);
            });
    launch(graph, stream);
    assertThat(ints(stream, memory)).containsOnly(5);
  }

  @Test
  void theProgramsOwnModeIsRestored() {
    assertThat(
            elsewhere(
                () -> {
                  exchangeMode(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
                  return modeAfterEverything();
                }))
        .isEqualTo(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  }

  private int modeAfterEverything() {
    useEverything();
    return exchangeMode(CU_STREAM_CAPTURE_MODE_GLOBAL);
  }

  private void useEverything() {
    try (Device own = Cuda.backend().open(0)) {
      Allocator allocator = own.allocator();
      VirtualMemory virtual = allocator.virtualMemory().orElseThrow();
      VirtualMemory.AddressRange range = virtual.reserve(GRANULE);
      range.map(0, virtual.allocateGranule());
      DeviceMemory memory = allocator.allocate(8);
      var _ = allocator.unifiedAllocator().orElseThrow().allocate(8);
      assertThat(own.transfer().canReach(second)).isTrue();

      DeviceStream on = own.newStream();
      DeviceEvent event = own.newEvent();
      MemorySegment pageable = Arena.ofAuto().allocate(8).fill((byte) 3);
      StridedCopy.Side rows = new StridedCopy.Side(0, 4, 8);
      own.transfer().upload(on, pageable, range, 0);
      own.transfer().uploadStrided(on, pageable, range, new StridedCopy(2, 2, 1, rows, rows));
      own.transfer().download(on, range, 0, pageable);
      own.transfer().copy(on, range, 0, memory, 0, 8);
      event.record(on);
      assertThat(event.isDone()).isFalse();
      event.synchronize();
      assertThat(read(on, memory, 0, 8)).containsOnly(3);
      range.unmap(0);
    }
  }

  @Test
  void orderingAndWorkOnTheDeviceDoNotSwitchModes() {
    DeviceMemory memory = device.allocator().allocate(16);
    DeviceStream other = device.newStream();
    DeviceEvent event = device.newEvent();
    long switches = driver.calls("cuThreadExchangeStreamCaptureMode");
    assertThat(stream.isCapturing()).isFalse();
    device.transfer().fill(stream, memory, 0, 8, (byte) 1);
    event.record(stream);
    other.waitFor(event);
    device.transfer().copy(other, memory, 0, memory, 8, 8);
    assertThat(driver.calls("cuThreadExchangeStreamCaptureMode")).isEqualTo(switches);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void kernelsAddressPinnedMemoryOnlyUnderUnifiedAddressing(boolean unified) {
    driver.set(StandInDriver.Setting.UNIFIED_ADDRESSING, unified ? 1 : 0);
    try (Device own = Cuda.backend().open(0)) {
      assertThat(own.allocator().virtualMemory().orElseThrow().canAddressPinnedMemory())
          .isEqualTo(unified);
    }
  }
}
