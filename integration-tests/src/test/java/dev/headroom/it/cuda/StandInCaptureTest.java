package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static jcuda.driver.CUresult.CUDA_ERROR_CAPTURED_EVENT;
import static jcuda.driver.CUresult.CUDA_ERROR_INVALID_VALUE;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_MERGE;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
import static jcuda.driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
import static jcuda.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL;
import static jcuda.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED;
import static jcuda.driver.JCudaDriver.cuEventQuery;
import static jcuda.driver.JCudaDriver.cuEventSynchronize;
import static jcuda.driver.JCudaDriver.cuGraphExecDestroy;
import static jcuda.driver.JCudaDriver.cuGraphLaunch;
import static jcuda.driver.JCudaDriver.cuMemAlloc;
import static jcuda.driver.JCudaDriver.cuMemFree;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuMemsetD32Async;
import static jcuda.driver.JCudaDriver.cuStreamBeginCapture;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamEndCapture;
import static jcuda.driver.JCudaDriver.cuStreamIsCapturing;
import static jcuda.driver.JCudaDriver.cuStreamQuery;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitEvent;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.VirtualMemory;
import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import jcuda.Pointer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUgraph;
import jcuda.driver.CUgraphExec;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureStatus;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Shows that the stand-in holds captures and graphs to CUDA's rules. */
class StandInCaptureTest extends GraphFixture {
  private DeviceMemory memory;
  private long address;
  private DeviceStream other;
  private DeviceEvent event;

  @BeforeEach
  void allocate() {
    memory = device.allocator().allocate(1024);
    address = Cuda.address(memory);
    other = device.newStream();
    event = device.newEvent();
  }

  private int endStatus(CUstream on) {
    return cuStreamEndCapture(on, new CUgraph());
  }

  private void assertInvalidates(int status, int expected) {
    assertThat(status).isEqualTo(expected);
    assertThat(endStatus(Cuda.stream(stream))).isEqualTo(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assertThat(driver.takeViolations()).hasSize(2);
  }

  private void assertRejected(int status, int expected) {
    assertThat(status).isEqualTo(expected);
    assertThat(driver.takeViolations()).isNotEmpty();
  }

  @Test
  void capturedWorkRunsAtEachLaunchAndNotBefore() {
    set(stream, memory, 1);
    CUgraphExec graph = capture(stream, () -> advance(stream, address, address));
    assertThat(ints(stream, memory)).containsOnly(1);
    launch(graph, stream);
    launch(graph, other);
    assertThat(cuGraphExecDestroy(graph)).isZero();
    assertThat(ints(other, memory)).containsOnly(13);
    assertRejected(cuGraphLaunch(graph, Cuda.stream(stream)), CUDA_ERROR_INVALID_VALUE);
  }

  @Test
  void aLaunchChecksWhatLiesAtItsAddressesByThen() {
    VirtualMemory virtual = device.allocator().virtualMemory().orElseThrow();
    VirtualMemory.AddressRange range = virtual.reserve(GRANULE);
    range.map(0, virtual.allocateGranule());
    CUgraphExec fills = capture(stream, () -> set(stream, range, 7));
    CUgraphExec computes = capture(stream, () -> advance(stream, Cuda.address(range), address));
    launch(fills, stream);
    range.unmap(0);
    assertThat(driver.takeViolations()).singleElement().asString().contains("pending work");
    assertRejected(cuGraphLaunch(fills, Cuda.stream(stream)), CUDA_ERROR_INVALID_VALUE);
    assertRejected(cuGraphLaunch(computes, Cuda.stream(stream)), CUDA_ERROR_INVALID_VALUE);

    range.map(0, virtual.allocateGranule());
    launch(fills, stream);
    launch(computes, stream);
    assertThat(ints(stream, memory)).containsOnly(22);
  }

  @Test
  void aKernelUsesPinnedMemoryAtItsHostAddress() {
    PinnedMemory host = device.allocator().allocatePinned(INTS * Integer.BYTES);
    long at = host.segment().fill((byte) 0).address();
    CUgraphExec graph = capture(stream, () -> advance(stream, at, at));
    launch(graph, stream);
    stream.synchronize();
    assertThat(host.segment().toArray(JAVA_INT)).containsOnly(1);
    host.close();
    assertRejected(cuGraphLaunch(graph, Cuda.stream(stream)), CUDA_ERROR_INVALID_VALUE);
  }

  @Test
  void theHostCannotWaitForCapturedWorkEvenIfItIsRelaxed() {
    CUstream handle = Cuda.stream(stream);
    int mode = exchangeMode(CU_STREAM_CAPTURE_MODE_RELAXED);
    try {
      for (IntSupplier call :
          List.<IntSupplier>of(
              () -> cuStreamQuery(handle),
              () -> cuStreamSynchronize(handle),
              JCudaDriver::cuCtxSynchronize)) {
        begin(stream);
        assertInvalidates(call.getAsInt(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      }
      for (ToIntFunction<CUevent> call :
          List.<ToIntFunction<CUevent>>of(
              JCudaDriver::cuEventQuery, JCudaDriver::cuEventSynchronize)) {
        begin(stream);
        event.record(stream);
        assertInvalidates(call.applyAsInt(Cuda.event(event)), CUDA_ERROR_CAPTURED_EVENT);
        assertRejected(call.applyAsInt(Cuda.event(event)), CUDA_ERROR_INVALID_VALUE);
      }
    } finally {
      exchangeMode(mode);
    }
    event.record(stream);
    assertThat(cuEventSynchronize(Cuda.event(event))).isZero();
  }

  @Test
  void aCaptureCannotWaitForWorkOutsideIt() {
    event.record(other);
    begin(stream);
    assertInvalidates(
        cuStreamWaitEvent(Cuda.stream(stream), Cuda.event(event), 0),
        CUDA_ERROR_STREAM_CAPTURE_ISOLATION);

    begin(stream);
    begin(other);
    event.record(other);
    assertInvalidates(
        cuStreamWaitEvent(Cuda.stream(stream), Cuda.event(event), 0),
        CUDA_ERROR_STREAM_CAPTURE_MERGE);
    assertRejected(endStatus(Cuda.stream(other)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }

  @Test
  void anInvalidatedCaptureTakesNoWorkUntilItIsEnded() {
    int[] status = new int[1];
    CUstream handle = Cuda.stream(stream);
    begin(stream);
    assertRejected(cuStreamQuery(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assertThat(cuStreamIsCapturing(handle, status)).isZero();
    assertThat(status).containsExactly(CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    assertInvalidates(
        cuMemsetD32Async(Cuda.pointer(memory), 0, 1, handle),
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    set(stream, memory, 2);
    assertThat(ints(stream, memory)).containsOnly(2);
  }

  private void fork() {
    set(stream, memory, 1);
    event.record(stream);
    other.waitFor(event);
    assertThat(other.isCapturing()).isTrue();
    advance(other, address, address);
    event.record(other);
    stream.waitFor(event);
  }

  @Test
  void aStreamThatWaitsForACapturedEventJoinsAndMustBeJoinedBack() {
    begin(stream);
    fork();
    advance(stream, address, address);
    launch(end(stream), stream);
    assertThat(ints(stream, memory)).containsOnly(13);

    begin(stream);
    fork();
    advance(other, address, address);
    assertRejected(endStatus(Cuda.stream(stream)), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    assertThat(other.isCapturing()).isFalse();
  }

  @Test
  void branchesThatAGraphLeavesUnorderedAreReordered() {
    begin(stream);
    event.record(stream);
    other.waitFor(event);
    set(stream, memory, 1);
    set(other, memory, 2);
    event.record(other);
    stream.waitFor(event);
    launch(end(stream), stream);
    assertThat(ints(stream, memory)).containsOnly(1);
  }

  @Test
  void aCaptureEndsOnTheStreamAndThreadWhereItBegan() {
    begin(stream);
    fork();
    assertInvalidates(endStatus(Cuda.stream(other)), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    begin(stream);
    assertInvalidates(
        elsewhere(() -> endStatus(Cuda.stream(stream))), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    assertThat(cuStreamBeginCapture(Cuda.stream(stream), CU_STREAM_CAPTURE_MODE_RELAXED)).isZero();
    assertThat(elsewhere(() -> endStatus(Cuda.stream(stream)))).isZero();
  }

  @Test
  void theLegacyStreamNeverCapturesAndIsUnusableWhileABlockingOneDoes() {
    CUstream legacy = new CUstream();
    CUstream blocking = new CUstream();
    IntSupplier use = () -> cuMemsetD32Async(Cuda.pointer(memory), 0, 1, legacy);
    assertRejected(
        cuStreamBeginCapture(legacy, CU_STREAM_CAPTURE_MODE_GLOBAL),
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    var _ = capture(stream, () -> assertThat(use.getAsInt()).isZero());
    assertThat(cuStreamSynchronize(legacy)).isZero();

    assertThat(cuStreamCreate(blocking, 0)).isZero();
    stream = Cuda.adopt(device, blocking);
    begin(stream);
    assertThat(cuStreamIsCapturing(legacy, new int[1]))
        .isEqualTo(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assertInvalidates(use.getAsInt(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }

  // The modes are 0 for global, 1 for thread-local and 2 for relaxed.
  @ParameterizedTest
  @CsvSource({
    "0, 0, true, true",
    "0, 1, true, false",
    "0, 2, false, false",
    "1, 0, true, false",
    "1, 1, true, false",
    "1, 2, false, false",
    "2, 0, false, false",
    "2, 1, false, false",
    "2, 2, false, false"
  })
  void theModesDecideWhichThreadsMayMakeUnsafeCalls(
      int ofCapture, int ofThread, boolean forbidsOwn, boolean forbidsOther) {
    Supplier<Integer> allocation =
        () -> {
          int mode = exchangeMode(ofThread);
          int status = cuMemAlloc(new CUdeviceptr(), 8);
          assertThat(exchangeMode(mode)).isEqualTo(ofThread);
          return status;
        };
    for (boolean own : new boolean[] {true, false}) {
      assertThat(cuStreamBeginCapture(Cuda.stream(stream), ofCapture)).isZero();
      int status = own ? allocation.get() : elsewhere(allocation);
      if (own ? forbidsOwn : forbidsOther) {
        assertInvalidates(status, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      } else {
        assertThat(status).isZero();
        assertThat(endStatus(Cuda.stream(stream))).isZero();
      }
    }
  }

  @Test
  void whatTakesMemoryOrMayWaitIsUnsafe() {
    MemorySegment host = pinned(device, 8);
    MemorySegment out = Arena.ofAuto().allocate(8, 8);
    long idle = Cuda.address(device.allocator().virtualMemory().orElseThrow().reserve(GRANULE));
    Pointer pageable = Pointer.to(out.asByteBuffer());
    event.record(other);
    for (Supplier<Integer> call :
        List.<Supplier<Integer>>of(
            () -> cuMemFree(Cuda.pointer(memory)),
            () -> driver.status("cuMemHostAlloc", out, 8L, 0),
            () -> driver.status("cuMemFreeHost", host),
            () -> driver.status("cuMemUnmap", idle, GRANULE),
            () -> cuMemcpyDtoHAsync(pageable, Cuda.pointer(memory), 8, Cuda.stream(other)),
            () -> cuEventQuery(Cuda.event(event)),
            () -> cuEventSynchronize(Cuda.event(event)),
            () -> cuStreamQuery(Cuda.stream(other)),
            () -> cuStreamSynchronize(Cuda.stream(other)))) {
      begin(stream);
      assertInvalidates(elsewhere(call), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
}
