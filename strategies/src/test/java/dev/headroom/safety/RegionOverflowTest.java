package dev.headroom.safety;

import static dev.headroom.safety.Library.allocateFilled;
import static dev.headroom.safety.Library.assertFilled;
import static dev.headroom.safety.Library.at;
import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.store.Region;
import java.lang.foreign.MemorySegment;
import java.util.function.Function;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A library that asks a region for too much is served all the same, and its lease says so. */
@GivesUp
@EnabledOnOs(value = OS.LINUX, disabledReason = "The host backend has virtual memory only on Linux")
class RegionOverflowTest {
  private static final int BUDGET = 8 * MIB;

  @AutoClose private final Rig rig = new Rig(BUDGET);
  private final Region region = rig.scope.region("model");

  /** Allocates as an engine does, through C functions, and checks that nothing overlaps. */
  private static void run(Rig on, Region in) {
    Library.run(
        on.store.lease(on.stream).read(in),
        () -> {
          int[] sizes = {3 * MIB, 6 * MIB, KIB, 5 * MIB};
          long[] addresses = new long[sizes.length];
          for (int i = 0; i < sizes.length; i++) {
            addresses[i] = Library.malloc(in.allocateFunction(), sizes[i]);
            assertThat(addresses[i] % Region.ALIGNMENT).isZero();
            at(addresses[i], sizes[i]).fill((byte) i);
          }
          for (int i = 0; i < sizes.length; i++) {
            assertFilled(addresses[i], sizes[i], i);
            Library.free(in.freeFunction(), addresses[i]);
          }
        });
  }

  @Test
  void closingTheLeaseNamesTheBudgetForAllOfIt() {
    OutOfBudgetException refusal =
        catchThrowableOfType(OutOfBudgetException.class, () -> run(rig, region));

    assertThat(refusal.sufficientBytes()).hasValue(16 * MIB);
    assertThat(refusal.summary()).contains("region 'model'", "a device budget of 16");
    assertThat(region.liveBytes() + region.overflowBytes()).isZero();
    assertThat(rig.store.statistics().device().peakReservedBytes()).isLessThanOrEqualTo(BUDGET);
    rig.headroom.pool().setBudget(new ByteSize(refusal.sufficientBytes().orElseThrow()));
    run(rig, region);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void orTheLimitOfItsScope(boolean isOfTheDevice) {
    try (Rig roomy = new Rig(32 * MIB)) {
      Function<Long, Region> limitedTo =
          bytes -> {
            Scope scope =
                roomy.headroom.newScopeWithTotalLimit(
                    "limited", new ByteSize(isOfTheDevice ? 64 * MIB : bytes));
            scope.setDeviceLimit(new ByteSize(isOfTheDevice ? bytes : 64 * MIB));
            return scope.region("model");
          };

      OutOfBudgetException refusal =
          catchThrowableOfType(
              OutOfBudgetException.class, () -> run(roomy, limitedTo.apply((long) BUDGET)));

      assertThat(refusal.limit()).isEqualTo(OutOfBudgetException.Limit.SCOPE);
      assertThat(refusal.sufficientBytes()).hasValue(isOfTheDevice ? 16 * MIB : 14 * MIB + KIB);
      run(roomy, limitedTo.apply(refusal.sufficientBytes().orElseThrow()));
    }
  }

  @Test
  void whatOverflowedStaysValidUntilItIsFreed() {
    Lease lease = rig.store.lease(rig.stream).update(region).acquire();
    long address = region.allocateOrOverflow(20 * MIB);
    at(address, 20 * MIB).fill((byte) 1);
    assertThatThrownBy(lease::close).isInstanceOf(OutOfBudgetException.class);
    lease.close();

    rig.crowdOut();

    Library.run(rig.store.lease(rig.stream).read(region), () -> assertFilled(address, 20 * MIB, 1));
    assertThat(region.overflowBytes()).isEqualTo(20 * MIB);
    assertThat(rig.store.statistics().host().peakReservedBytes()).isLessThanOrEqualTo(32 * MIB);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void whatOverflowedEarlierKeepsNothingOffTheDevice(boolean wasLeased) {
    Lease first = wasLeased ? rig.store.lease(rig.stream).read(region).acquire() : null;
    assertThat(region.allocateOrOverflow(20 * MIB)).isNotZero();
    if (first != null) {
      assertThatThrownBy(first::close).isInstanceOf(OutOfBudgetException.class);
    }

    Library.run(rig.store.lease(rig.stream).read(region), () -> allocateFilled(region, BUDGET, 1));
  }

  @Test
  void aFullHostNamesWhatOverflowed() {
    try (Rig tight = new Rig(Rig.runtime(BUDGET).diskBudget(new ByteSize(0)))) {
      assertThat(tight.scope.region("model").allocateOrOverflow(26 * MIB)).isNotZero();
      Tensor tensor = tight.computed(tight.newStranger(), BUDGET, 1);

      assertThatThrownBy(() -> tight.store.evict(tensor))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContainingAll("holds 26 MiB", "'model'");
    }
  }

  @ParameterizedTest
  @ValueSource(longs = {40 * MIB, Long.MAX_VALUE, -1})
  void beyondTheHostBudgetItGetsNull(long size) {
    Lease lease = rig.store.lease(rig.stream).read(region).acquire();

    assertThat(Library.malloc(region.allocateFunction(), size)).isZero();

    assertThatThrownBy(lease::close).isInstanceOf(OutOfBudgetException.class);
    assertThat(region.liveBytes()).isZero();
  }

  @Test
  void theFunctionsSurviveMisuse() {
    MemorySegment allocate = region.allocateFunction();
    MemorySegment free = region.freeFunction();

    long unleased = Library.malloc(allocate, KIB);
    at(unleased, KIB).fill((byte) 1);
    Library.free(free, 0);
    Library.free(free, unleased + 1);
    assertThat(region.overflowBytes()).isEqualTo(KIB);
    region.close();

    Library.free(free, unleased);
    assertThat(Library.malloc(allocate, KIB)).isZero();
  }

  @Test
  void anInterruptStaysSetAndRefusesNothing() {
    rig.computed(rig.newStranger(), BUDGET, 1);
    try (var _ = rig.store.lease(rig.stream).read(region).acquire()) {
      Thread.currentThread().interrupt();

      assertThat(region.allocateOrOverflow(BUDGET)).isNotZero();

      assertThat(Thread.interrupted()).isTrue();
      assertThat(region.overflowBytes()).isZero();
    }
  }

  @Test
  void anAllocationWaitsForAStrangersLease() {
    Lease inTheWay =
        rig.store.lease(rig.newStream()).write(rig.zeros(rig.newStranger(), 6 * MIB)).acquire();
    Caller run =
        Caller.waiting(
            () ->
                Library.run(
                    rig.store.lease(rig.stream).read(region),
                    () -> allocateFilled(region, 6 * MIB, 1)));

    inTheWay.close();

    run.finish();
    assertThat(region.overflowBytes()).isZero();
  }

  @Test
  void ofTwoRunsThatWaitForEachOtherOneOverflowsAndMayRetry() {
    Lease mine = rig.store.lease(rig.stream).read(region).acquire();
    long first = region.allocateOrOverflow(4 * MIB);
    Caller other =
        Caller.waiting(
            () ->
                Library.run(
                    rig.store.lease(rig.newStream()).read(region),
                    () -> {
                      allocateFilled(region, 4 * MIB, 1);
                      allocateFilled(region, 4 * MIB, 2);
                    }));

    long second = region.allocateOrOverflow(4 * MIB);
    region.free(second);
    region.free(first);

    assertThat(catchThrowableOfType(OutOfBudgetException.class, mine::close).isRetriable())
        .isTrue();
    other.finish();
  }

  @Test
  void aLibrarysOwnThreadNeverWaitsForTheLeaseThatItServes() {
    Lease lease = rig.store.lease(rig.stream).read(region).acquire();

    Caller.promptly(() -> region.free(region.allocateOrOverflow(2 * BUDGET)));

    assertThat(catchThrowableOfType(OutOfBudgetException.class, lease::close).sufficientBytes())
        .hasValue(2 * BUDGET);
  }
}
