package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.LayoutTest.AMPLE;
import static dev.headroom.pool.internal.Rig.KIB;
import static dev.headroom.pool.internal.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Lifetime;
import dev.headroom.pool.StaticPlan;
import dev.headroom.pool.internal.ModelDevice.Traits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class StaticPlanTest {
  @AutoClose private final Rig rig = new Rig(Traits.PLAIN, 64 * MIB);
  private final BufferGroups groups = new BufferGroups(rig.owner);

  /** A plan for buffers that live one after the other, and so share a place. */
  private StaticPlan inTurn(long... sizes) {
    List<Lifetime> all =
        IntStream.range(0, sizes.length).mapToObj(i -> new Lifetime(i, i + 1, sizes[i])).toList();
    return groups.plan(Layout.solve(all, rig.device, AMPLE), rig.stream);
  }

  private long liveBytes() {
    return rig.pool.statistics().liveBytes();
  }

  private record Open(Buffer buffer, long end, long address) {}

  /** The model device fails any two uses of an address that are not ordered. */
  @ParameterizedTest
  @MethodSource("dev.headroom.pool.internal.PoolModelTest#backends")
  void programsStaySafeOnAllStreamsWhetherOrNotTheyFollowThePlan(Traits traits) {
    for (int seed = 0; seed < 10; seed++) {
      Random random = new Random(seed);
      List<Lifetime> all = LayoutTest.randomLifetimes(random, 40);
      try (Rig own = new Rig(traits, 64 * MIB)) {
        List<ModelDevice.Stream> streams =
            List.of(own.stream, own.device.newStream(), own.device.newStream());
        // The plan's memory has unfinished work on it, and is wanted again straight afterwards.
        own.buffers(40, 200_001).forEach(Buffer::close);
        StaticPlan plan =
            new BufferGroups(own.owner)
                .plan(Layout.solve(all, own.device, Duration.ZERO), own.stream);
        step(plan, all, streams, random, false);
        step(plan, all, streams, random, false);
        assertThat(plan.plannedRequests()).isEqualTo(80);
        assertThat(plan.fallbacks()).isZero();
        assertThat(own.device.hostWaits).isZero();
        step(plan, all, streams, random, true);
        assertThat(plan.fallbacks()).isPositive();
        assertThat(plan.plannedRequests() + plan.fallbacks()).isEqualTo(120);
        plan.close();
        assertThat(own.pool.statistics().liveBytes()).isZero();
        own.buffers(40, 200_001).forEach(Buffer::close);
        own.pool.trim(new ByteSize(0));
      }
    }
  }

  private static void step(
      StaticPlan plan,
      List<Lifetime> all,
      List<ModelDevice.Stream> streams,
      Random random,
      boolean departs) {
    List<Open> open = new ArrayList<>();
    for (Lifetime next : all) {
      for (Open ended : open.stream().filter(one -> one.end <= next.start()).toList()) {
        ended.buffer.close();
        open.remove(ended);
      }
      long size = next.byteSize() + (departs && random.nextInt(6) == 0 ? 7 : 0);
      long end = next.end() + (departs ? random.nextInt(-2, 8) : 0);
      Buffer buffer = plan.zeroedBuffer(size, streams.get(random.nextInt(3)));
      ModelDevice.Stream user = streams.get(random.nextInt(3));
      DeviceMemory memory = buffer.memory(user);
      user.touch(memory);
      long address = ModelDevice.addressOf(memory);
      assertThat(memory.byteSize()).isEqualTo(size);
      assertThat(open)
          .noneMatch(o -> o.address < address + size && address < o.address + o.buffer.byteSize());
      open.add(new Open(buffer, end, address));
    }
    open.forEach(one -> one.buffer.close());
    plan.nextStep();
  }

  @Test
  void aStepOnOneStreamMakesNoDriverCall() {
    StaticPlan plan = inTurn(KIB, 2 * KIB);
    long calls = rig.device.calls;
    for (int step = 0; step < 3; step++) {
      plan.zeroedBuffer(KIB, rig.stream).close();
      plan.zeroedBuffer(2 * KIB, rig.stream).close();
      plan.nextStep();
    }
    assertThat(rig.device.calls).isEqualTo(calls);
    assertThat(liveBytes()).isEqualTo(plan.byteSize()).isEqualTo(2 * KIB);
  }

  @ParameterizedTest
  @CsvSource({
    "as planned, 123456, 0",
    "one added, 1293456, 1",
    "one changed, 129456, 1",
    "one left out, 12456, 1",
    "two swapped, 132456, 2",
    "beyond the end, 12345666, 2",
    "an empty one added, 1203456, 0"
  })
  void aDepartureFallsBackAndTheStepCarriesOn(String name, String kibibytes, int fallbacks) {
    StaticPlan plan = inTurn(KIB, 2 * KIB, 3 * KIB, 4 * KIB, 5 * KIB, 6 * KIB);
    kibibytes.chars().forEach(digit -> plan.buffer((digit - '0') * KIB, rig.stream).close());
    assertThat(plan.fallbacks()).as(name).isEqualTo(fallbacks);
  }

  @Test
  void anOccupiedPlaceIsNotGivenOutAgain() {
    StaticPlan plan = inTurn(KIB, KIB);
    Buffer late = plan.buffer(KIB, rig.stream);
    assertThat(rig.address(plan.buffer(KIB, rig.stream))).isNotEqualTo(rig.address(late));
    assertThat(plan.fallbacks()).isOne();
  }

  @Test
  void aRecordedStepIsPlannedExceptForWhatOutlivesIt() {
    StaticPlan plan = groups.recordPlan(AMPLE, rig.stream);
    for (int step = 0; step < 3; step++) {
      Buffer input = plan.zeroedBuffer(MIB, rig.stream);
      plan.zeroedBuffer(KIB, rig.stream);
      plan.zeroedBuffer(KIB, rig.stream).close();
      input.close();
      plan.zeroedBuffer(MIB, rig.stream).close();
      plan.nextStep();
    }
    assertThat(plan.byteSize()).isEqualTo(MIB + KIB);
    assertThat(plan.plannedRequests()).isEqualTo(6);
    assertThat(plan.fallbacks()).isEqualTo(2);
  }

  @Test
  void aRecordedPlanThatDoesNotFitLeavesTheProgramOnThePool() {
    StaticPlan plan = groups.recordPlan(AMPLE, rig.stream);
    plan.buffer(40 * MIB, rig.stream).close();
    try (Buffer _ = rig.buffer(40 * MIB)) {
      plan.nextStep();
    }
    plan.buffer(40 * MIB, rig.stream).close();
    assertThat(plan.byteSize()).isZero();
    assertThat(plan.fallbacks()).isOne();
  }

  @Test
  void aLayoutBeyondTheBudgetIsRefused() {
    assertThatExceptionOfType(OutOfBudgetException.class)
        .isThrownBy(() -> inTurn(65 * MIB))
        .withMessageContaining("a static plan (65 MiB)");
    assertThat(liveBytes()).isZero();
  }

  @Test
  void aLayoutForAnotherKindOfDeviceIsRefused() {
    Layout foreign =
        Layout.solve(List.of(new Lifetime(0, 1, 5)), new ModelDevice(Traits.WHOLE), AMPLE);
    assertThatIllegalArgumentException().isThrownBy(() -> groups.plan(foreign, rig.stream));
  }

  @Test
  void aBufferOutlivesItsPlan() {
    StaticPlan plan = inTurn(KIB);
    Buffer buffer = plan.buffer(KIB, rig.stream);
    plan.close();
    assertThatIllegalStateException().isThrownBy(() -> plan.buffer(KIB, rig.stream));
    rig.stream.touch(buffer.memory(rig.stream));
    assertThat(liveBytes()).isEqualTo(KIB);
    buffer.close();
    assertThat(liveBytes()).isZero();
    buffer.close();
    assertThat(liveBytes()).isZero();
  }

  @Test
  void aBufferDoesNotOutliveItsScope() {
    StaticPlan plan = inTurn(KIB);
    Buffer buffer = plan.buffer(KIB, rig.stream);
    plan.close();
    groups.close();
    assertThat(liveBytes()).isZero();
    assertThatIllegalStateException().isThrownBy(() -> buffer.memory(rig.stream));
    assertThatIllegalStateException().isThrownBy(() -> groups.recordPlan(AMPLE, rig.stream));
  }
}
