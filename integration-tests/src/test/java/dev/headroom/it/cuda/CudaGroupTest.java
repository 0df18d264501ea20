package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.LinkKind;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.backend.host.Host;
import dev.headroom.it.cuda.StandInDriver.Setting;
import dev.headroom.it.support.CopiesBetweenBackends;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.topology.CopyOptions;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CudaGroupTest extends StandInFixture {
  private static DeviceGroup group() {
    return Headroom.builder()
        .backend(Cuda.backend())
        .deviceBudget(ByteSize.ofGibibytes(5))
        .hostBudget(ByteSize.ofMebibytes(2))
        .openGroup(2);
  }

  /** A buffer on each device of a group. */
  private record Ends(Buffer source, DeviceStream out, Buffer target, DeviceStream in) {
    static Ends of(DeviceGroup group, long byteSize) {
      DeviceStream out = group.runtime(0).device().newStream();
      DeviceStream in = group.runtime(1).device().newStream();
      Buffer source = group.runtime(0).newScope("here").buffer(byteSize, out);
      return new Ends(source, out, group.runtime(1).newScope("there").buffer(byteSize, in), in);
    }

    void fillSource(long offset, long byteSize) {
      out.device().transfer().fill(out, source.memory(out), offset, byteSize, (byte) 9);
    }
  }

  // The statuses are NVML's: 0 is supported, 5 is not, and 6 is unknown.
  @ParameterizedTest
  @CsvSource({"0,0,NVLINK", "5,0,PCIE", "6,0,UNKNOWN", "5,5,UNKNOWN"})
  void linkKindIsWhatTheManagementLibraryTells(int nvlink, int pcie, LinkKind kind) {
    driver.set(Setting.NVLINK_STATUS, nvlink);
    driver.set(Setting.PCIE_STATUS, pcie);

    assertThat(device.transfer().linkTo(second)).isEqualTo(kind);
  }

  @ParameterizedTest
  @ValueSource(strings = {"nvmlInit", "nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetP2PStatus"})
  void linkKindIsUnknownIfThatLibraryFails(String function) {
    driver.inject(function, 0, CUresult.CUDA_ERROR_UNKNOWN);

    assertThat(device.transfer().linkTo(second)).isEqualTo(LinkKind.UNKNOWN);
    assertThat(driver.takeInjected()).hasValue(function);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void copiesPastFourGibibytesInChunksOnTheRouteThatTheDriverOffers(boolean peerAccess) {
    driver.set(Setting.PEER_ACCESS, peerAccess ? 1 : 0);
    driver.set(Setting.VIRTUAL_MEMORY, 0);
    long far = 4L << 30;
    try (DeviceGroup group = group()) {
      Ends ends = Ends.of(group, far + MIB);
      ends.fillSource(far, MIB);
      String call = peerAccess ? "cuMemcpyPeerAsync" : "cuMemcpyHtoDAsync";
      long callsBefore = driver.calls(call);

      group
          .with(CopyOptions.defaults().withLargestChunk(new ByteSize(MIB / 16)))
          .copy(ends.source(), far, ends.out(), ends.target(), far - 1, ends.in(), MIB);

      assertThat(driver.calls(call) - callsBefore).isEqualTo(16);
      assertThat(driver.peakPinnedBytes()).isLessThanOrEqualTo(2 * MIB);
      assertThat(read(ends.in(), ends.target().memory(ends.in()), far - 1, (int) MIB))
          .containsOnly(9);
      assertThat(group.topology().link(0, 1).hasPeerAccess()).isEqualTo(peerAccess);
      assertThat(group.devicesReaching(ends.target()))
          .isEqualTo(peerAccess ? List.of(0, 1) : List.of(1));
    }
  }

  @Test
  void peerAccessThatIsTurnedOffIsNeverEnabled() {
    long enabled = driver.calls("cuCtxEnablePeerAccess");
    try (DeviceGroup group = group()) {
      Ends ends = Ends.of(group, 100);
      group
          .with(CopyOptions.defaults().withPeerAccess(false))
          .copy(ends.source(), ends.out(), ends.target(), ends.in());
    }
    assertThat(driver.calls("cuCtxEnablePeerAccess")).isEqualTo(enabled);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuMemcpyDtoHAsync", "cuMemcpyHtoDAsync", "cuStreamWaitEvent"})
  void anErrorHalfWayThroughAStagedCopyLeavesTheGroupWorking(String function) {
    driver.set(Setting.PEER_ACCESS, 0);
    try (DeviceGroup group = group()) {
      Ends ends = Ends.of(group, MIB);
      ends.fillSource(0, MIB);
      driver.inject(function, 8, CUresult.CUDA_ERROR_UNKNOWN);

      assertThatThrownBy(() -> group.copy(ends.source(), ends.out(), ends.target(), ends.in()))
          .isInstanceOf(DeviceException.class)
          .hasMessageStartingWith(function);

      group.copy(ends.source(), ends.out(), ends.target(), ends.in());
      assertThat(read(ends.in(), ends.target().memory(ends.in()), 0, (int) MIB)).containsOnly(9);
    }
  }

  @Test
  void copiesToAndFromAnotherBackend() {
    CopiesBetweenBackends.check(Cuda.backend(), Host.backend());
  }

  @Test
  void unifiedBufferUnwrapsToTheHostsAddressAndOutlivesItsPendingWork() {
    try (Headroom headroom = Headroom.builder().device(device).open()) {
      DeviceStream stream = device.newStream();
      Scope scope = headroom.newScope("shared");
      UnifiedBuffer buffer = scope.unifiedBuffer(1000, stream);
      JCudaDriver.cuCtxSetCurrent(Cuda.context(device));
      JCudaDriver.cuMemsetD8Async(
          Cuda.pointer(buffer, stream), (byte) 4, 1000, Cuda.stream(stream));

      MemorySegment bytes = buffer.awaitSegment();

      assertThat(bytes.toArray(JAVA_BYTE)).containsOnly(4);
      assertThat(Cuda.address(buffer.memory(stream))).isEqualTo(bytes.address());
      JCudaDriver.cuMemsetD8Async(
          Cuda.pointer(buffer, stream), (byte) 5, 1000, Cuda.stream(stream));
      buffer.close();
      assertThat(headroom.pool().clear()).isEqualTo(1024);
    }
  }

  @Test
  void managedMemoryNeverOversubscribesTheCard() {
    driver.set(Setting.TOTAL_BYTES, 16 * MIB);
    UnifiedAllocator unified = device.allocator().unifiedAllocator().orElseThrow();
    device.allocator().allocate(4 * MIB);
    UnifiedMemory held = unified.allocate(8 * MIB);
    device.allocator().allocate(4 * MIB).close();
    device.allocator().virtualMemory().orElseThrow().allocateGranule();
    unified.allocate(2 * MIB);

    for (Runnable more :
        List.<Runnable>of(
            () -> unified.allocate(1),
            () -> device.allocator().allocate(1),
            () -> device.allocator().virtualMemory().orElseThrow().allocateGranule())) {
      assertThatThrownBy(more::run)
          .isInstanceOf(AllocationRefusedException.class)
          .hasMessageContaining("oversubscribe");
    }
    held.close();
    assertThat(unified.allocate(8 * MIB).byteSize()).isEqualTo(8 * MIB);
  }

  @Test
  void standInGrantsOversubscriptionAsTheDriverDoesButReportsIt() {
    driver.set(Setting.TOTAL_BYTES, 16 * MIB);
    JCudaDriver.cuCtxSetCurrent(Cuda.context(device));

    assertThat(driver.status("cuMemAllocManaged", Arena.ofAuto().allocate(8), 18 * MIB, 1))
        .isZero();

    assertThat(driver.takeViolations()).singleElement().asString().contains("oversubscribed");
    assertThat(device.allocator().freeBytes()).hasValue(16 * MIB);
  }

  @Test
  void noUnifiedMemoryWhereTheHostMayNotTouchItBesideKernels() {
    driver.set(Setting.CONCURRENT_MANAGED_ACCESS, 0);
    try (Headroom headroom = Headroom.builder().device(device).open()) {
      assertThatThrownBy(() -> headroom.newScope("s").unifiedBuffer(1, device.newStream()))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("has no unified memory");
    }
  }
}
