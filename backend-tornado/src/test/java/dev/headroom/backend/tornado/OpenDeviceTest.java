package dev.headroom.backend.tornado;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Field;
import org.junit.jupiter.api.Test;

class OpenDeviceTest {
  @Test
  void aStreamAnalysesNoKernelWhileTheProgramMayBeBuildingGraphs() throws Exception {
    // Every analysis hands its result over through this one field, which is the race.
    Field lastAnalysis =
        Class.forName("uk.ac.manchester.tornado.runtime.sketcher.TornadoSketcher")
            .getField("methodAccesses");
    try (Device device = Sdk.require().open(0)) {
      Object before = lastAnalysis.get(null);
      DeviceStream stream = device.newStream();

      device.transfer().fill(stream, device.allocator().allocate(64), 0, 64, (byte) 1);
      stream.synchronize();

      assertThat(lastAnalysis.get(null)).isSameAs(before);
    }
  }

  @Test
  void closingReleasesEverythingThoughSomeReleasesFail() {
    OpenDevice device = (OpenDevice) Sdk.require().open(0);
    DeviceStream stream = device.newStream();
    Allocation memory = device.own(device.allocate(1024));
    MemorySegment pinned = device.allocatePinned(1024).segment();
    for (String name : new String[] {"one", "other"}) {
      var _ =
          device.<OpenDevice.Resource>track(
              () ->
                  () -> {
                    throw new DeviceException("The %s cannot be released".formatted(name));
                  });
    }

    assertThatThrownBy(device::close)
        .hasMessageContaining("cannot be released")
        .satisfies(first -> assertThat(first.getSuppressed()).hasSize(1));

    assertThat(stream.isClosed()).isTrue();
    assertThatIllegalStateException().isThrownBy(memory::handle);
    assertThat(pinned.scope().isAlive()).isFalse();
  }
}
