package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.StridedCopy;
import java.util.BitSet;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** The simulated device catches each misuse that the programs rely on it to catch. */
class MachineTest {
  private final Verdict verdict = new Verdict();
  private final Machine machine = new Machine(0, new Faults(0), verdict, Integer.MAX_VALUE);
  private final SimulatedDevice device =
      new SimulatedDevice(
          machine,
          0,
          new SimulatedDevice.Traits(
              true, 256, 1, 1L << 30, 0, 1L << 30, 0, SimulatedDevice.Peers.DIRECT));
  private final SimulatedStream one = device.newStream();
  private final SimulatedStream other = device.newStream();
  private final DeviceMemory memory = device.allocate(KIB);

  @Test
  void workThatAnEventOrdersIsNoRace() {
    device.fill(one, memory, 0, KIB, (byte) 0);
    DeviceEvent event = device.newEvent();
    event.record(one);
    other.waitFor(event);
    other.launch(memory, new byte[KIB], null, "zeros");
    other.synchronize();
    memory.close();
    assertThat(verdict.failure()).isNull();
  }

  @Test
  void unorderedWriteAndReadAreARace() {
    device.fill(one, memory, 0, KIB, (byte) 0);
    other.launch(memory, null, null, "anything");
    assertThat(verdict.failure()).hasMessageContaining("not ordered");
  }

  @Test
  void rowsRaceExactlyWhenTheyShareAByte() {
    SplittableRandom random = new SplittableRandom(0);
    for (int i = 0; i < 5000; i++) {
      BitSet some = new BitSet();
      BitSet others = new BitSet();
      Rows first = anyRows(random, some);
      Rows second = anyRows(random, others);
      assertThat(first.overlaps(second))
          .as("%s and %s", first, second)
          .isEqualTo(some.intersects(others));
      others.andNot(some);
      assertThat(!first.covers(second) || others.isEmpty()).isTrue();
    }
  }

  private static Rows anyRows(SplittableRandom random, BitSet places) {
    int bytes = random.nextInt(1, 5);
    int rows = random.nextInt(1, 4);
    int pitch = bytes + random.nextInt(6);
    StridedCopy.Side side =
        new StridedCopy.Side(random.nextInt(20), pitch, (long) pitch * (rows + random.nextInt(3)));
    StridedCopy copy = new StridedCopy(bytes, rows, random.nextInt(1, 4), side, side);
    copy.forEachRow((at, _) -> places.set((int) at, (int) at + bytes));
    return Rows.of(copy, side);
  }

  @Test
  void freeingUnderWorkIsCaught() {
    device.fill(one, memory, 0, KIB, (byte) 0);
    memory.close();
    assertThat(verdict.failure()).hasMessageContaining("Freeing");
  }

  @Test
  void useAfterFreeIsCaught() {
    memory.close();
    assertThatThrownBy(() -> device.fill(one, memory, 0, 1, (byte) 0))
        .isInstanceOf(IllegalStateException.class);
    assertThat(verdict.failure()).hasMessageContaining("freed");
  }

  @Test
  void hostThatWritesUnderAnUploadIsCaught() {
    try (PinnedMemory pinned = device.allocatePinned(KIB)) {
      device.upload(one, pinned.segment(), memory, 0);
      machine.useHost(null, pinned.segment(), true, "The host");
    }
    assertThat(verdict.failure()).hasMessageContaining("The host's use of pinned memory");
  }

  @Test
  void passingTheBudgetIsCaught() {
    device.deviceBudget = KIB;
    device.allocate(1).close();
    assertThat(verdict.failure()).hasMessageContaining("1025, more than 1024");
  }
}
