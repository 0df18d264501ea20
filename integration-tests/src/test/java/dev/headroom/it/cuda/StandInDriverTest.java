package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static jcuda.driver.CUresult.CUDA_ERROR_NOT_READY;
import static jcuda.driver.JCudaDriver.cuCtxPopCurrent;
import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuEventCreate;
import static jcuda.driver.JCudaDriver.cuEventElapsedTime;
import static jcuda.driver.JCudaDriver.cuEventQuery;
import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuLaunchKernel;
import static jcuda.driver.JCudaDriver.cuMemAlloc;
import static jcuda.driver.JCudaDriver.cuMemFree;
import static jcuda.driver.JCudaDriver.cuMemcpy3DAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoDAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoH;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyHtoDAsync;
import static jcuda.driver.JCudaDriver.cuMemsetD32Async;
import static jcuda.driver.JCudaDriver.cuMemsetD8Async;
import static jcuda.driver.JCudaDriver.cuModuleGetFunction;
import static jcuda.driver.JCudaDriver.cuModuleLoadData;
import static jcuda.driver.JCudaDriver.cuModuleUnload;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamQuery;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.StridedCopy.Side;
import dev.headroom.api.VirtualMemory;
import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import jcuda.Pointer;
import jcuda.driver.CUDA_MEMCPY3D;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmemorytype;
import jcuda.driver.CUmodule;
import jcuda.driver.CUstream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Shows that the stand-in is as strict as the other tests assume. */
class StandInDriverTest extends StandInFixture {
  private static final String PTX =
      """
      // .entry commented(
      .version 7.0
      .target sm_50
      .address_size 64
      .visible .entry scale(
        .param .u64 scale_param_0,
        .param .u64 scale_param_1,
        .param .align 4 .b8 scale_param_2[12]
      )
      .maxntid 256, 1, 1
      {
        ld.param.u64 %rd1, [scale_param_0];
        ld.param.u64 %rd2, [scale_param_1];
        cvta.to.global.u64 %rd3, %rd1;
        ret;
      }
      """;

  private DeviceMemory memory;
  private DeviceStream first;
  private DeviceStream other;
  private CUdeviceptr pointer;
  private CUstream stream;

  @BeforeEach
  void makeContextCurrent() {
    memory = device.allocator().allocate(1000);
    first = device.newStream();
    other = device.newStream();
    pointer = Cuda.pointer(memory);
    stream = Cuda.stream(first);
    assertThat(cuCtxSetCurrent(Cuda.context(device))).isZero();
  }

  private void assertRejected(int status, String reason) {
    assertThat(status).isNotZero();
    assertThat(String.join("\n", driver.takeViolations())).contains(reason);
  }

  private void fill(DeviceStream on, int value) {
    device.transfer().fill(on, memory, 0, 8, (byte) value);
  }

  @Test
  void workWaitsForTheHostAndPollingRunsALittle() {
    MemorySegment host = pinned(device, 8).fill((byte) 0);
    fill(first, 1);
    device.transfer().download(first, memory, 0, host);
    assertThat(cuStreamQuery(stream)).isEqualTo(CUDA_ERROR_NOT_READY);
    assertThat(host.toArray(JAVA_BYTE)).containsOnly(0);
    assertThat(cuStreamQuery(stream)).isEqualTo(CUDA_ERROR_NOT_READY);
    assertThat(host.toArray(JAVA_BYTE)).containsOnly(1);
    assertThat(cuStreamQuery(stream)).isZero();
  }

  @ParameterizedTest
  @CsvSource({"false, -91", "true, 1"})
  void aMissingWaitShowsEvenIfTheHostWaitsForTheWriterFirst(boolean waits, byte seen) {
    MemorySegment host = pinned(device, 8);
    DeviceEvent written = device.newEvent();
    fill(first, 1);
    written.record(first);
    if (waits) {
      other.waitFor(written);
    }
    device.transfer().download(other, memory, 0, host.fill((byte) 0));
    first.synchronize();
    other.synchronize();
    assertThat(host.toArray(JAVA_BYTE)).containsOnly(seen);
  }

  // JCuda fills the struct as NVIDIA's header lays it out, so this checks the stand-in's layout.
  private int copy3d(MemorySegment host, Consumer<CUDA_MEMCPY3D> change) {
    CUDA_MEMCPY3D copy = new CUDA_MEMCPY3D();
    copy.srcMemoryType = CUmemorytype.CU_MEMORYTYPE_HOST;
    copy.srcHost = Pointer.to(host.asByteBuffer());
    copy.srcXInBytes = 1;
    copy.srcY = 2;
    copy.srcZ = 3;
    copy.srcPitch = 5;
    copy.srcHeight = 6;
    copy.dstMemoryType = CUmemorytype.CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = pointer;
    copy.dstXInBytes = 3;
    copy.dstY = 1;
    copy.dstZ = 2;
    copy.dstPitch = 7;
    copy.dstHeight = 8;
    copy.WidthInBytes = 2;
    copy.Height = 3;
    copy.Depth = 4;
    change.accept(copy);
    return cuMemcpy3DAsync(copy, stream);
  }

  @Test
  void aStridedCopyReadsTheStructAsJcudaWritesIt() {
    MemorySegment host = pinned(device, 250);
    for (int i = 0; i < 250; i++) {
      host.set(JAVA_BYTE, i, (byte) i);
    }
    byte[] expected = read(first, memory, 0, 1000);
    new StridedCopy(2, 3, 4, new Side(101, 5, 30), new Side(122, 7, 56))
        .forEachRow((from, to) -> MemorySegment.copy(host, JAVA_BYTE, from, expected, (int) to, 2));
    assertThat(copy3d(host, _ -> {})).isZero();
    assertThat(read(first, memory, 0, 1000)).isEqualTo(expected);
  }

  @Test
  void aStridedCopyIsHeldToTheRulesOfTheReference() {
    MemorySegment host = pinned(device, 250);
    assertRejected(copy3d(host, copy -> copy.dstPitch = 4), "less than x and the width");
    assertRejected(copy3d(host, copy -> copy.srcHeight = 4), "less than y");
    assertRejected(copy3d(host, copy -> copy.srcPitch = 1L << 31), "above the maximum");
    assertRejected(copy3d(host, copy -> copy.dstLOD = 1), "level of detail");
    assertRejected(copy3d(host, copy -> copy.dstZ = 17), "not mapped");
    assertRejected(
        copy3d(
            host,
            copy -> {
              copy.srcMemoryType = CUmemorytype.CU_MEMORYTYPE_DEVICE;
              copy.srcDevice = pointer;
            }),
        "overlap");
  }

  // The rows are 10-11, 15-16, 30-31 and 35-36. A fill that races with them overtakes them.
  @ParameterizedTest
  @CsvSource({
    "8, 2, false",
    "8, 3, true",
    "11, 1, true",
    "12, 3, false",
    "12, 4, true",
    "17, 13, false",
    "26, 4, false",
    "26, 5, true",
    "32, 3, false",
    "36, 9, true",
    "37, 9, false"
  })
  void onlyTheRowsOfAStridedCopyRace(long offset, long size, boolean races) {
    Side rows = new Side(10, 5, 20);
    device
        .transfer()
        .uploadStrided(first, pinned(device, 40), memory, new StridedCopy(2, 2, 2, rows, rows));
    device.transfer().fill(other, memory, offset, size, (byte) 1);
    first.synchronize();
    assertThat(cuStreamQuery(Cuda.stream(other))).isEqualTo(races ? 0 : CUDA_ERROR_NOT_READY);
  }

  @Test
  void aWaitCapturesItsEventAtTheCall() {
    DeviceEvent event = device.newEvent();
    other.waitFor(event);
    fill(first, 1);
    event.record(first);
    assertThat(read(other, memory, 0, 8)).doesNotContain(1);
    other.waitFor(event);
    fill(first, 2);
    event.record(first);
    other.synchronize();
    assertThat(event.isDone()).isFalse();
  }

  @Test
  void theNullStreamOrdersBlockingStreamsOnly() {
    CUstream blocking = new CUstream();
    byte[] seen = new byte[8];
    assertThat(cuStreamCreate(blocking, 0)).isZero();
    assertThat(cuMemsetD8Async(pointer, (byte) 1, 4, blocking)).isZero();
    assertThat(cuMemsetD8Async(pointer.withByteOffset(4), (byte) 1, 4, stream)).isZero();
    assertThat(cuMemcpyDtoH(Pointer.to(seen), pointer, 8)).isZero();
    assertThat(seen).containsExactly(1, 1, 1, 1, -91, -91, -91, -91);
  }

  @Test
  void pageableMemoryIsUsedAtTheCallAndPinnedMemoryLater() {
    MemorySegment pageable = Arena.ofAuto().allocate(4).fill((byte) 1);
    MemorySegment locked = pinned(device, 4).fill((byte) 1);
    device.transfer().upload(first, pageable, memory, 0);
    device.transfer().upload(first, locked, memory, 4);
    pageable.fill((byte) 2);
    locked.fill((byte) 2);
    MemorySegment seen = Arena.ofAuto().allocate(8);
    device.transfer().download(first, memory, 0, seen);
    assertThat(seen.toArray(JAVA_BYTE)).containsExactly(1, 1, 1, 1, 2, 2, 2, 2);
  }

  @Test
  void devicePointersLieWhereNoProcessCanMapMemory() {
    assertThat(Cuda.address(memory)).isGreaterThan(1L << 57);
    assertRejected(cuMemcpyHtoDAsync(pointer, pointer, 8, stream), "a device pointer");
  }

  @Test
  void theCurrentContextIsChecked() {
    assertThat(cuCtxSetCurrent(Cuda.context(second))).isZero();
    assertRejected(cuStreamSynchronize(stream), "context is not current");
    assertRejected(cuMemsetD8Async(pointer, (byte) 0, 1, null), "peer access is not enabled");
    assertRejected(cuEventRecord(Cuda.event(device.newEvent()), null), "different contexts");
    assertThat(cuCtxPopCurrent(new CUcontext())).isZero();
    assertRejected(cuMemAlloc(new CUdeviceptr(), 8), "no context is current");
    assertRejected(cuCtxPopCurrent(new CUcontext()), "no context is current");
  }

  @Test
  void staleHandlesAreRejected() {
    DeviceEvent event = device.newEvent();
    CUevent handle = Cuda.event(event);
    event.close();
    first.close();
    memory.close();
    assertRejected(cuEventQuery(handle), "destroyed");
    assertRejected(cuStreamQuery(stream), "destroyed");
    assertRejected(cuMemFree(pointer), "live allocation");
  }

  @Test
  void boundsOverlapAlignmentAndFlagsAreChecked() {
    Pointer host = Pointer.to(pinned(device, 8).asByteBuffer());
    assertRejected(cuMemsetD8Async(pointer, (byte) 0, 1001, stream), "byte 1000 ");
    assertRejected(cuMemcpyDtoHAsync(host, pointer, 9, stream), "partly inside");
    assertRejected(cuMemcpyDtoDAsync(pointer.withByteOffset(7), pointer, 8, stream), "overlap");
    assertRejected(cuMemsetD32Async(pointer.withByteOffset(2), 0, 1, stream), "aligned");
    assertRejected(cuMemFree(pointer.withByteOffset(256)), "start");
    assertRejected(cuMemAlloc(new CUdeviceptr(), 0), "size is 0");
    assertRejected(cuStreamCreate(new CUstream(), 2), "flags");
    assertRejected(cuEventCreate(new CUevent(), 64), "flags");
  }

  @Test
  void takingMemoryFromPendingWorkIsAViolation() {
    VirtualMemory virtual = device.allocator().virtualMemory().orElseThrow();
    VirtualMemory.AddressRange range = virtual.reserve(GRANULE);
    range.map(0, virtual.allocateGranule());
    PinnedMemory host = device.allocator().allocatePinned(8);
    fill(first, 1);
    memory.close();
    device.transfer().upload(first, host.segment(), range, 0);
    host.close();
    device.transfer().fill(first, range, 0, 8, (byte) 1);
    range.unmap(0);
    assertThat(driver.takeViolations())
        .map(line -> line.substring(0, line.indexOf(": pending work")))
        .containsExactly("cuMemFree_v2", "cuMemFreeHost", "cuMemUnmap");
  }

  @Test
  void virtualMemoryChecksStructsAndMappings() {
    Arena arena = Arena.ofAuto();
    MemorySegment out = arena.allocate(JAVA_LONG);
    MemorySegment good = arena.allocateFrom(JAVA_INT, 1, 0, 1, 0, 0, 0, 0, 0);
    for (int field = 0; field < 8; field++) {
      MemorySegment bad = arena.allocate(32, 8).copyFrom(good);
      bad.setAtIndex(JAVA_INT, field, 77);
      assertRejected(driver.status("cuMemCreate", out, GRANULE, bad, 0L), "cuMemCreate");
    }
    assertRejected(driver.status("cuMemCreate", out, MIB, good, 0L), "no multiple");
    assertThat(driver.status("cuMemCreate", out, GRANULE, good, 0L)).isZero();
    long granule = out.get(JAVA_LONG, 0);
    DeviceMemory range = device.allocator().virtualMemory().orElseThrow().reserve(2 * GRANULE);
    long at = Cuda.address(range);

    assertRejected(driver.status("cuMemMap", at + MIB, GRANULE, 0L, granule, 0L), "aligned");
    assertRejected(driver.status("cuMemMap", at - GRANULE, GRANULE, 0L, granule, 0L), "reserved");
    assertThat(driver.status("cuMemMap", at, GRANULE, 0L, granule, 0L)).isZero();
    assertRejected(driver.status("cuMemMap", at, GRANULE, 0L, granule, 0L), "already mapped");
    assertRejected(cuMemsetD8Async(Cuda.pointer(range), (byte) 0, 1, stream), "given access");
    MemorySegment access = arena.allocateFrom(JAVA_INT, 1, 0, 2);
    assertRejected(driver.status("cuMemSetAccess", at, GRANULE, access, 1L), "access flags");
    assertRejected(driver.status("cuMemUnmap", at, MIB), "only part");
    assertRejected(driver.status("cuMemAddressFree", at, 2 * GRANULE), "still has mappings");
    assertThat(driver.status("cuMemRelease", granule)).isZero();
    assertThat(driver.liveBytes(0)).isEqualTo(GRANULE + 1024);
    assertThat(driver.status("cuMemUnmap", at, GRANULE)).isZero();
    assertThat(driver.liveBytes(0)).isEqualTo(1024);
  }

  @Test
  void modulesAndLaunchesAreChecked() {
    CUmodule module = new CUmodule();
    CUfunction kernel = new CUfunction();
    assertRejected(cuModuleLoadData(module, "__global__ void scale() {}"), "PTX");
    assertRejected(cuModuleLoadData(module, PTX.substring(0, PTX.length() - 3)), "PTX");
    assertThat(cuModuleLoadData(module, PTX)).isZero();
    assertRejected(cuModuleGetFunction(kernel, module, "scal"), "no .entry");
    assertRejected(cuModuleGetFunction(kernel, module, "commented"), "no .entry");
    assertThat(cuModuleGetFunction(kernel, module, "scale")).isZero();

    Pointer hostAddress = Pointer.to(new long[] {Arena.ofAuto().allocate(8).address()});
    Pointer pinnedAddress = Pointer.to(new long[] {pinned(device, 8).address()});
    assertThat(launch(kernel, 1, 1, pinnedAddress)).isZero();
    assertThat(launch(kernel, 1, 256, Pointer.to(new CUdeviceptr()))).isZero();
    assertRejected(launch(kernel, 0, 256, Pointer.to(pointer)), "grid");
    assertRejected(launch(kernel, 65536, 256, Pointer.to(pointer)), "grid");
    assertRejected(launch(kernel, 1, 257, Pointer.to(pointer)), "block");
    assertRejected(launch(kernel, 1, 1, Pointer.to(pointer.withByteOffset(1000))), "parameter 0");
    assertRejected(launch(kernel, 1, 1, hostAddress), "parameter 0");
    assertRejected(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, null, null), "missing");

    assertThat(launch(kernel, 1, 1, Pointer.to(pointer.withByteOffset(999)))).isZero();
    memory.close();
    assertThat(driver.takeViolations()).singleElement().asString().contains("pending work");
    assertThat(cuModuleUnload(module)).isZero();
    assertRejected(launch(kernel, 1, 1, Pointer.to(pointer)), "unloaded");
  }

  private int launch(CUfunction kernel, int rows, int threads, Pointer data) {
    Pointer parameters = Pointer.to(data, Pointer.to(new long[] {42}), Pointer.to(new int[3]));
    return cuLaunchKernel(kernel, 1, rows, 1, threads, 1, 1, 0, stream, parameters, null);
  }

  @Test
  void onlyRecordedTimingEventsTellTheTime() {
    CUevent start = new CUevent();
    CUevent end = new CUevent();
    float[] milliseconds = new float[1];
    assertThat(cuEventCreate(start, 0)).isZero();
    assertThat(cuEventCreate(end, 0)).isZero();
    assertRejected(cuEventElapsedTime(milliseconds, start, end), "never recorded");
    assertRejected(
        cuEventElapsedTime(milliseconds, start, Cuda.event(device.newEvent())), "no time");
    assertThat(cuEventRecord(start, stream)).isZero();
    fill(first, 1);
    assertThat(cuEventRecord(end, stream)).isZero();
    assertThat(cuEventElapsedTime(milliseconds, start, end)).isEqualTo(CUDA_ERROR_NOT_READY);
    first.synchronize();
    assertThat(cuEventElapsedTime(milliseconds, start, end)).isZero();
    assertThat(milliseconds[0]).isPositive();
  }
}
