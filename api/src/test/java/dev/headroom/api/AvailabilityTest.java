package dev.headroom.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceInfo.Kind;
import java.util.List;
import org.junit.jupiter.api.Test;

class AvailabilityTest {
  private record Listing(String name, Availability availability) implements Backend {
    Listing(String name, DeviceInfo... devices) {
      this(name, Availability.of(List.of(devices)));
    }

    @Override
    public Device open(int index) {
      throw new AssertionError("Choosing opens nothing");
    }
  }

  @Test
  void discreteGpusComeFirstFromTheLargestDownAndDuplicatesNever() {
    Availability found =
        Availability.of(
            List.of(
                new DeviceInfo("b", 0, "processor", Kind.CPU, 64L << 30),
                gpu(1, 32_000).asIntegrated(),
                gpu(2, 8_000),
                gpu(3, 24_000).asDuplicate(),
                gpu(4, 23_000)));

    assertThat(found.preferred()).map(DeviceInfo::index).containsExactly(4, 2, 1, 0);
    assertThat(found.requirePreferred("b").index()).isEqualTo(4);
    assertThat(found.require("b", 3).isDuplicate()).isTrue();
  }

  @Test
  void cardsOfOneModelKeepTheDriversOrder() {
    Availability found = Availability.of(List.of(gpu(0, 24_210), gpu(1, 24_260), gpu(2, 24_217)));

    assertThat(found.preferred()).map(DeviceInfo::index).containsExactly(0, 1, 2);
  }

  @Test
  void anUnavailableBackendPrefersNothingAndSaysWhy() {
    assertThatThrownBy(() -> Availability.unavailable("no driver").requirePreferred("b"))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("no driver");
  }

  @Test
  void aLaterBackendWinsWithADiscreteGpuButNotWithTheSameIntegratedOne() {
    Backend integrated = new Listing("first", gpu(0, 32_000).asIntegrated());
    Backend unaware = new Listing("second", gpu(0, 32_000));
    Backend discrete = new Listing("third", gpu(0, 32_000).asIntegrated(), gpu(1, 8_000));

    assertThat(Backend.firstWithDiscreteGpu(List.of(integrated, unaware))).isEmpty();
    assertThat(Backend.firstWithDiscreteGpu(List.of(integrated, unaware, discrete)))
        .contains(discrete);
  }

  private static DeviceInfo gpu(int index, long mebibytes) {
    return new DeviceInfo("b", index, "card " + index, Kind.GPU, mebibytes << 20);
  }
}
