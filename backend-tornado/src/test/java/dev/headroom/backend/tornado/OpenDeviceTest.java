package dev.headroom.backend.tornado;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.util.Optional;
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
  void aDriverThatRunsOutOnFirstUseRefusesTheAllocation() {
    DriverCounts counts = new DriverCounts();
    FunctionDescriptor migration = FunctionDescriptor.of(ValueLayout.JAVA_INT);
    MemorySegment refusing =
        Linker.nativeLinker()
            .upcallStub(MethodHandles.constant(int.class, -4), migration, Arena.global());
    SymbolLookup full =
        name -> Optional.of(refusing).filter(_ -> name.equals("clEnqueueMigrateMemObjects"));
    DeviceInfo info = Sdk.require().availability().devices().getFirst();

    try (OpenDevice device = new OpenDevice(info, new Backing(full.or(Backing.openCl())))) {
      assertThatThrownBy(() -> device.allocate(1 << 20))
          .isInstanceOf(AllocationRefusedException.class)
          .hasMessageContaining("no room for 1 MiB");
      assertThat(counts.liveBytesOnceAtMost(0)).isZero();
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
