package dev.headroom.it.cuda;

import static jcuda.driver.JCudaDriver.cuCtxCreate;
import static jcuda.driver.JCudaDriver.cuCtxDestroy;
import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuDeviceGet;
import static jcuda.driver.JCudaDriver.cuDevicePrimaryCtxRelease;
import static jcuda.driver.JCudaDriver.cuDevicePrimaryCtxRetain;
import static jcuda.driver.JCudaDriver.cuEventCreate;
import static jcuda.driver.JCudaDriver.cuEventQuery;
import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuMemsetD8Async;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamGetFlags;
import static jcuda.driver.JCudaDriver.cuStreamQuery;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.cuda.Cuda;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUevent;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CudaInteropTest extends StandInFixture {
  @Test
  void theProgramsOwnCallsWorkOnUnwrappedHandles() {
    DeviceMemory memory = device.allocator().allocate(1024);
    DeviceMemory slice = memory.slice(512, 8);
    DeviceStream stream = device.newStream();
    DeviceEvent event = device.newEvent();
    int[] flags = new int[1];
    assertThat(cuCtxSetCurrent(Cuda.context(device))).isZero();
    assertThat(cuMemsetD8Async(Cuda.pointer(slice), (byte) 3, 8, Cuda.stream(stream))).isZero();
    assertThat(cuEventRecord(Cuda.event(event), Cuda.stream(stream))).isZero();
    assertThat(cuStreamGetFlags(Cuda.stream(stream), flags)).isZero();

    assertThat(flags).containsExactly(CUstream_flags.CU_STREAM_NON_BLOCKING);
    assertThat(event.isDone()).isFalse();
    assertThat(Cuda.address(slice)).isEqualTo(Cuda.address(memory) + 512);
    assertThat(read(stream, memory, 512, 8)).containsOnly(3);
  }

  @Test
  void theDefaultContextIsThePrimaryOne() {
    CUdevice first = new CUdevice();
    CUcontext primary = new CUcontext();
    assertThat(cuDeviceGet(first, 0)).isZero();
    assertThat(cuDevicePrimaryCtxRetain(primary, first)).isZero();
    assertThat(Cuda.context(device)).isEqualTo(primary);
    assertThat(cuDevicePrimaryCtxRelease(first)).isZero();
  }

  @Test
  void anAdoptedContextsDeviceIsFoundByItsHandleWhateverThatIs() {
    driver.set(StandInDriver.Setting.FIRST_DEVICE_HANDLE, 100);
    try (Device adopted = Cuda.adopt(Cuda.context(second))) {
      assertThat(adopted.info()).isEqualTo(second.info());
      var _ = adopted.allocator().virtualMemory().orElseThrow().allocateGranule();
      assertThat(driver.liveBytes(1)).isEqualTo(GRANULE);
    } finally {
      driver.set(StandInDriver.Setting.FIRST_DEVICE_HANDLE, 0);
    }
  }

  @Test
  void adoptedHandlesOutliveTheirWrappers() {
    CUdevice gpu = new CUdevice();
    CUcontext context = new CUcontext();
    CUstream stream = new CUstream();
    CUevent event = new CUevent();
    assertThat(cuDeviceGet(gpu, 1)).isZero();
    assertThat(cuCtxCreate(context, 0, gpu)).isZero();
    assertThat(cuStreamCreate(stream, 0)).isZero();
    assertThat(cuEventCreate(event, 0)).isZero();
    long handles = driver.liveHandles();

    try (Device adopted = Cuda.adopt(context)) {
      DeviceStream ours = Cuda.adopt(adopted, stream);
      DeviceEvent filled = Cuda.adopt(adopted, event);
      DeviceMemory memory = adopted.allocator().allocate(8);
      adopted.transfer().fill(ours, memory, 0, 8, (byte) 4);
      filled.record(ours);
      DeviceStream reader = adopted.newStream();
      reader.waitFor(filled);
      assertThat(read(reader, memory, 0, 8)).containsOnly(4);
      assertThat(adopted.info().index()).isEqualTo(1);
      assertThat(Cuda.context(adopted)).isEqualTo(context);
      assertThat(Cuda.stream(ours)).isEqualTo(stream);

      DeviceMemory inPrimary = second.allocator().allocate(8);
      adopted.transfer().copy(reader, memory, 0, inPrimary, 0, 8);
      reader.synchronize();
      assertThat(read(second.newStream(), inPrimary, 0, 8)).containsOnly(4);
      handles += 2;
    }

    assertThat(driver.liveHandles()).isEqualTo(handles);
    assertThat(cuEventQuery(event)).isZero();
    assertThat(cuStreamQuery(stream)).isZero();
    assertThat(cuCtxDestroy(context)).isZero();
  }

  @Test
  void theNullStreamCanBeAdoptedAndClosingWaitsForIt() {
    DeviceMemory memory = device.allocator().allocate(8);
    try (DeviceStream stream = Cuda.adopt(device, (CUstream) null)) {
      device.transfer().fill(stream, memory, 0, 8, (byte) 6);
      assertThat(Cuda.stream(stream)).isEqualTo(new CUstream());
    }
    assertThat(read(device.newStream(), memory, 0, 8)).containsOnly(6);
  }

  @Test
  void handlesThatCannotWorkAreNotAdopted() {
    CUstream foreign = Cuda.stream(second.newStream());
    assertThatThrownBy(() -> Cuda.adopt(device, foreign)).hasMessageContaining("another context");
    assertThatThrownBy(() -> Cuda.adopt(device, JCudaDriver.CU_STREAM_PER_THREAD))
        .hasMessageContaining("each thread");
    assertThatThrownBy(() -> Cuda.adopt(device, new CUevent())).hasMessageContaining("null");
    assertThatThrownBy(() -> Cuda.adopt(new CUcontext())).hasMessageContaining("null");
  }

  @Test
  void closedHandlesAreNotUnwrapped() {
    DeviceMemory slice = device.allocator().allocate(8).slice(0, 8);
    DeviceStream stream = device.newStream();
    DeviceEvent event = device.newEvent();
    device.close();
    assertThatThrownBy(() -> Cuda.pointer(slice)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> Cuda.stream(stream)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> Cuda.event(event)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> Cuda.context(device)).isInstanceOf(IllegalStateException.class);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyThreadWorksAndKeepsItsCurrentContext(boolean virtual) throws Exception {
    // A virtual thread has no context of its own; it must leave none on its carriers.
    CUcontext[] contexts = {new CUcontext(), Cuda.context(device), Cuda.context(second)};
    List<Callable<Void>> tasks = new ArrayList<>();
    for (int i = 0; i < 12; i++) {
      CUcontext own = contexts[virtual ? 0 : i % contexts.length];
      Device used = i % 2 == 0 ? device : second;
      tasks.add(() -> roundTrips(used, own));
    }
    try (ExecutorService threads =
        Executors.newThreadPerTaskExecutor(
            virtual ? Thread.ofVirtual().factory() : Thread.ofPlatform().factory())) {
      for (Future<Void> result : threads.invokeAll(tasks)) {
        result.get();
      }
    }
  }

  private static Void roundTrips(Device device, CUcontext own) {
    assertThat(cuCtxSetCurrent(own)).isZero();
    for (byte value = 0; value < 10; value++) {
      try (DeviceMemory memory = device.allocator().allocate(64);
          DeviceStream stream = device.newStream()) {
        device.transfer().fill(stream, memory, 0, 64, value);
        Thread.currentThread().interrupt();
        assertThat(read(stream, memory, 0, 64)).containsOnly(value);
        assertThat(Thread.interrupted()).isTrue();
      }
      assertThat(currentContext()).isEqualTo(own);
    }
    return null;
  }

  @Test
  void closingUnderAnotherThreadsCallsNeverReachesTheDriver() {
    for (int round = 0; round < 50; round++) {
      DeviceStream stream = device.newStream();
      DeviceEvent event = device.newEvent();
      long handles = driver.liveHandles();
      CompletableFuture<Void> started = new CompletableFuture<>();
      CompletableFuture<Void> user =
          CompletableFuture.runAsync(
              () -> {
                started.complete(null);
                while (true) {
                  event.record(stream);
                  event.synchronize();
                }
              });
      started.join();
      if (round % 2 == 0) {
        event.close();
      }
      stream.close();
      event.close();
      assertThatThrownBy(user::join).hasCauseInstanceOf(IllegalStateException.class);
      assertThat(driver.liveHandles()).isEqualTo(handles - 2);
    }
  }
}
