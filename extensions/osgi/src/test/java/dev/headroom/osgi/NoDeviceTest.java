package dev.headroom.osgi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NoDeviceTest {
  @TempDir Path folder;

  @Test
  void itsRuntimeKeepsTensorsOnHostAndDiskAndHandsThemOn() {
    int[] contents = new Random(0).ints(1 << 20).toArray();
    int[] read = new int[contents.length];
    try (Headroom first = open();
        Headroom second = open()) {
      Scope scope = first.newScope("kept");
      Tensor tensor = scope.tensor("t", ElementType.INT32, Shape.of(contents.length));
      scope.store().copyIn(Source.of(contents), tensor).join();
      first.moveTo(second, Duration.ZERO);
      second.store().copyOut(tensor, Sink.of(read)).join();
      assertThat(second.store().statistics().bytesToDisk()).isPositive();
    }
    assertThat(read).isEqualTo(contents);
  }

  private Headroom open() {
    return Headroom.builder()
        .device(NoDevice.open())
        .deviceBudget(new ByteSize(0))
        .hostBudget(ByteSize.ofMebibytes(2))
        .spillFolder(folder)
        .open();
  }
}
