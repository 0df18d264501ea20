package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.PinnedMemory;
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
