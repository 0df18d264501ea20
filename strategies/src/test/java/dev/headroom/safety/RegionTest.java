package dev.headroom.safety;

import static dev.headroom.safety.Library.allocateFilled;
import static dev.headroom.safety.Library.assertFilled;
import static dev.headroom.safety.Library.at;
import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.backend.host.Host;
import dev.headroom.store.DiscardedException;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import dev.headroom.store.StoreStatistics;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A region keeps its addresses and its bytes through eviction, and moves only what it must. */
@GivesUp
@EnabledOnOs(value = OS.LINUX, disabledReason = "The host backend has virtual memory only on Linux")
class RegionTest {
  private static final int BUDGET = 32 * MIB;

  @AutoClose private final Rig rig = new Rig(BUDGET);
  private final Region region = rig.scope.region("model");

  private LeaseRequest<Lease> request() {
    return rig.store.lease(rig.stream);
  }

  private long load(Region target, long size, int value) {
    return Library.call(request().update(target), () -> allocateFilled(target, size, value));
  }

  private void assertHolds(Region target, long address, long size, int value) {
    Library.run(request().read(target), () -> assertFilled(address, size, value));
  }

  private long downloaded() {
    return rig.store.statistics().bytesFromDevice();
  }

  private long uploaded() {
    return rig.store.statistics().bytesToDevice();
  }

  enum Rival {
    TENSORS,
    BUFFER,
    REGION,
    SMALLER_BUDGET
  }

  @ParameterizedTest
  @EnumSource
  void itMakesWayAndComesBackAtTheSameAddresses(Rival rival) {
    long address = load(region, 20 * MIB, 1);

    switch (rival) {
      case TENSORS -> rig.read(rig.zeros(rig.newStranger(), BUDGET - 2 * MIB));
      case BUFFER -> rig.newStranger().buffer(BUDGET - 2 * MIB, rig.stream).close();
      case REGION -> {
        try (Region other = rig.newStranger().region("other")) {
          load(other, BUDGET, 2);
        }
      }
      case SMALLER_BUDGET -> {
        rig.headroom.pool().setBudget(ByteSize.ofMebibytes(2));
        rig.headroom.pool().setBudget(new ByteSize(BUDGET));
      }
    }

    assertThat(region.tier()).hasValue(Tier.HOST);
    assertHolds(region, address, 20 * MIB, 1);
    assertThat(region.tier()).hasValue(Tier.DEVICE);
    assertThat(rig.store.statistics().device().peakReservedBytes()).isLessThanOrEqualTo(BUDGET);
  }

  @ParameterizedTest
  @ValueSource(ints = {6, 64})
  void itPushesOutTensorsAndIdleBuffersInAnyBudget(int mebibytes) {
    try (Rig other =
        new Rig(Rig.runtime((long) mebibytes * MIB).hostBudget(ByteSize.ofMebibytes(128)))) {
      Tensor tensor = other.computed(other.scope, (long) mebibytes * MIB / 2, 3);
      other.scope.buffer(MIB, other.stream).close();
      Region whole = other.scope.region("whole");
      LeaseRequest<Lease> request = other.store.lease(other.stream).update(whole);

      long address = Library.call(request, () -> allocateFilled(whole, (long) mebibytes * MIB, 4));

      other.assertHolds(tensor, 3);
      Library.run(request, () -> assertFilled(address, (long) mebibytes * MIB, 4));
    }
  }

  @Test
  void itComesBackFromTheDisk() {
    long address = load(region, 5 * MIB + 3, 1);

    assertThat(region.spill().join()).isTrue();

    assertThat(region.tier()).hasValue(Tier.DISK);
    assertHolds(region, address, 5 * MIB + 3, 1);
  }

  @Test
  void onlyLiveBytesMoveAndGapsTakeNoMemory() {
    long first = load(region, KIB, 1);
    long gap = load(region, 20 * MIB, 2);
    long last = load(region, KIB, 3);
    region.free(gap);

    assertThat(rig.store.statistics().device().storedBytes()).isEqualTo(4 * MIB);
    assertThat(region.evict()).isTrue();
    assertHolds(region, first, KIB, 1);
    assertHolds(region, last, KIB, 3);

    assertThat(region.liveBytes()).isEqualTo(2 * KIB);
    assertThat(downloaded()).isEqualTo(2 * KIB);
    assertThat(uploaded()).isEqualTo(2 * KIB);
    assertThat(rig.store.statistics().device().storedBytes()).isEqualTo(4 * MIB);
  }

  @Test
  void whatWasOnlyReadIsNotDownloadedAgain() {
    long address = load(region, 8 * MIB, 1);
    region.evict();

    Library.run(request().read(region), () -> region.free(allocateFilled(region, 8 * MIB, 2)));
    region.evict();

    assertThat(downloaded()).isEqualTo(8 * MIB);
    assertHolds(region, address, 8 * MIB, 1);
  }

  @Test
  void workingMemoryKeepsWhatLaterReadLeasesWrite() {
    load(region, MIB, 1);
    long cache = Library.call(request().read(region), () -> allocateFilled(region, KIB, 2));
    region.evict();

    Library.run(request().read(region), () -> at(cache, KIB).fill((byte) 3));
    region.evict();

    assertHolds(region, cache, KIB, 3);
    assertThat(downloaded()).isEqualTo(MIB + 2 * KIB);
  }

  @Test
  void aDiscardableOneIsDroppedAndCanBeWrittenAgain() {
    long address = load(region, 3 * MIB, 1);
    region.setDiscardable(true);

    region.evict();

    assertThat(downloaded()).isZero();
    assertThat(region.isDiscarded()).isTrue();
    assertThatThrownBy(request().read(region)::acquire)
        .isInstanceOf(DiscardedException.class)
        .hasMessage("Region 'model' was discarded; write it again");
    Library.run(request().write(region), () -> at(address, 3 * MIB).fill((byte) 2));
    assertThat(region.isDiscarded()).isFalse();
    assertHolds(region, address, 3 * MIB, 2);
  }

  @Test
  void aRepeatedRunCallsTheBackendForNothing() {
    load(region, 3 * MIB, 1);
    Runnable run = () -> region.free(allocateFilled(region, 9 * MIB, 2));
    Library.run(request().read(region), run);
    long calls = rig.headroom.pool().statistics().backendCalls();

    Library.run(request().read(region), run);

    assertThat(rig.headroom.pool().statistics().backendCalls()).isEqualTo(calls);
  }

  @Test
  void aHigherPriorityOutlastsTensors() {
    load(region, 8 * MIB, 1);
    region.setPriority(1);

    rig.crowdOut();

    assertThat(region.tier()).hasValue(Tier.DEVICE);
  }

  @Test
  void oneLeaseHoldsRegionsAndTensors() {
    Region second = rig.scope.region("second");
    long one = load(region, 10 * MIB, 1);
    long two = load(second, 10 * MIB, 2);
    Tensor tensor = rig.computed(rig.scope, 10 * MIB, 3);
    rig.store.evictAll();
    LeaseRequest<Lease> all = request().read(region).update(second).read(tensor);

    try (Lease lease = all.acquire()) {
      rig.headroom
          .device()
          .transfer()
          .copy(rig.stream, lease.memory(tensor), 0, second.memory(two), 0, MIB);
    }

    assertThat(all.sufficientBudgetBytes()).isEqualTo(30 * MIB);
    second.evict();
    assertHolds(region, one, 10 * MIB, 1);
    assertHolds(second, two, MIB, 3);
  }

  @Test
  void noStrangersBytesShow() {
    rig.computed(rig.newStranger(), BUDGET, 0x5A).close();
    long kept = load(region, KIB, 0);
    rig.computed(rig.newStranger(), BUDGET, 0x5A).close();

    Library.run(
        request().read(region),
        () -> {
          assertFilled(kept, 2 * MIB, 0);
          assertFilled(region.allocate(20 * MIB), 20 * MIB, 0);
        });
  }

  @Test
  void aFailedKernelLosesWhatItMayHaveChanged() {
    long address = load(region, MIB, 1);
    failKernelUnder(LeaseRequest::read);
    assertHolds(region, address, MIB, 1);

    failKernelUnder(LeaseRequest::update);

    assertThatThrownBy(request().read(region)::acquire)
        .isInstanceOf(DeviceException.class)
        .hasMessageStartingWith("Region 'model' was lost");
  }

  private void failKernelUnder(
      BiFunction<LeaseRequest<Lease>, Region, LeaseRequest<Lease>> access) {
    DeviceStream failing = rig.newStream();
    try (Lease lease = access.apply(rig.store.lease(failing), region).acquire()) {
      Host.launch(
          lease.stream(),
          () -> {
            throw new ArithmeticException();
          });
    }
    assertThatThrownBy(failing::synchronize).isInstanceOf(DeviceException.class);
  }

  @Test
  void itCountsAgainstItsScopesLimits() {
    Scope limited = rig.headroom.newScopeWithTotalLimit("limited", ByteSize.ofMebibytes(12));
    limited.setDeviceLimit(ByteSize.ofMebibytes(8));
    Tensor tensor = rig.computed(limited, 4 * MIB, 1);
    Region inside = limited.region("inside");

    load(inside, 6 * MIB, 2);

    assertThat(rig.store.isResident(tensor)).isFalse();
    assertThatThrownBy(() -> load(inside, 3 * MIB, 3)).isInstanceOf(OutOfBudgetException.class);
    inside.close();
    rig.zeros(limited, 8 * MIB);
    assertThatThrownBy(() -> rig.zeros(limited, 1)).isInstanceOf(OutOfBudgetException.class);
  }

  @Test
  void aRefusedAllocationNamesABudgetAndEvictsNothing() {
    Tensor bystander = rig.computed(rig.newStranger(), MIB, 1);

    assertThatThrownBy(() -> load(region, BUDGET + 1, 1))
        .isInstanceOfSatisfying(
            OutOfBudgetException.class,
            e ->
                assertThat(e.sufficientBytes().orElseThrow())
                    .isBetween(BUDGET + 1L, BUDGET + 2L * MIB));
    assertThatThrownBy(() -> load(region, Long.MAX_VALUE, 1))
        .isInstanceOf(OutOfBudgetException.class);

    assertThat(region.liveBytes()).isZero();
    assertThat(rig.store.isResident(bystander)).isTrue();
  }

  @Test
  void misuseIsRefused() {
    long address = load(region, KIB, 1);

    assertThatThrownBy(() -> region.allocate(1))
        .hasMessageContaining("No lease is open on the region 'model'");
    assertThatThrownBy(() -> region.free(address + 256))
        .isInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(() -> rig.store.leaseOnHost().read(region))
        .isInstanceOf(IllegalArgumentException.class);
    try (var _ = request().read(region).acquire()) {
      assertThatThrownBy(region::close).hasMessageContaining("Cannot close region 'model'");
      assertThatThrownBy(rig.scope::close).isInstanceOf(IllegalStateException.class);
      assertThatThrownBy(request().update(region)::acquire).hasMessageContaining("its own lease");
      assertThat(region.evict()).isFalse();
    }
    assertHolds(region, address, KIB, 1);
    region.close();
    region.close();
    region.free(address);
    assertThatThrownBy(() -> request().read(region)).hasMessageContaining("is closed");
  }

  @Test
  void withoutVirtualMemoryCreatingOneSaysWhy() {
    try (Rig plain = new Rig(Rig.runtime(BUDGET).virtualMemory(false))) {
      assertThatThrownBy(() -> plain.scope.region("model"))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessage("A region needs virtual memory, but it was turned off");
    }
  }

  enum Closer {
    REGION,
    SCOPE,
    ABORT,
    RUNTIME
  }

  @ParameterizedTest
  @EnumSource
  void anAttachedLibraryClosesWhileItsMemoryIsStillThere(Closer closer) {
    long address = load(region, MIB, 1);
    region.evict();
    List<Byte> seen = new ArrayList<>();
    region.attach(
        () ->
            Library.run(
                request().read(region),
                () -> seen.add(at(address, 1).get(ValueLayout.JAVA_BYTE, 0))));

    switch (closer) {
      case REGION -> region.close();
      case SCOPE -> rig.scope.close();
      case ABORT -> rig.scope.abort(Duration.ZERO);
      case RUNTIME -> rig.headroom.close();
    }

    assertThat(seen).containsExactly((byte) 1);
  }

  @Test
  void abortingWaitsForALibraryThatAnotherThreadIsClosing() {
    CompletableFuture<Boolean> mayEnd = new CompletableFuture<>();
    region.attach(mayEnd::join);
    Caller first = Caller.waiting(() -> rig.scope.abort(Duration.ZERO));

    Caller second;
    try {
      assertThatThrownBy(() -> rig.scope.region("late")).hasMessageContaining("is closed");
      second = Caller.waiting(() -> rig.scope.abort(Duration.ZERO));
    } finally {
      mayEnd.complete(true);
    }

    first.finish();
    second.finish();
  }

  @Test
  void closedRegionsLeaveNeitherMemoryNorAddresses() {
    // More addresses than a process has.
    long count = 2 + (1L << 47) / Math.min(512L << 30, rig.headroom.device().info().totalBytes());
    for (int i = 0; i < Math.min(count, 20_000); i++) {
      try (Region brief = rig.scope.region("brief")) {
        if (i % 1000 == 0) {
          load(brief, KIB, 1);
          brief.evict();
        }
      }
    }

    rig.headroom.pool().trim(new ByteSize(0));
    StoreStatistics left = rig.store.statistics();
    assertThat(
            List.of(left.tensorBytes(), left.device().reservedBytes(), left.host().storedBytes()))
        .containsOnly(0L);
  }

  @Test
  void theDebugModeLeavesItsLayoutAlone() {
    try (Rig debugged = new Rig(Rig.runtime(BUDGET).debugMemory(true))) {
      Region inside = debugged.scope.region("inside");
      LeaseRequest<Lease> request = debugged.store.lease(debugged.stream).update(inside);
      long address = Library.call(request, () -> allocateFilled(inside, 20 * MIB, 1));

      debugged.crowdOut();

      Library.run(request, () -> assertFilled(address, 20 * MIB, 1));
    }
  }

  @Test
  void itKeepsItsScopeFromMoving() {
    try (Headroom target = Rig.runtime(BUDGET).open()) {
      assertThat(rig.headroom.moveTo(target, Duration.ZERO).obstacles().toString())
          .contains("region is open");
    }
  }
}
