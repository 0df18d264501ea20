package dev.headroom.backend.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.headroom.api.Backend;
import dev.headroom.api.DeviceInfo;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OptionsTest {
  @Test
  void optionsAddUpAndTheNameSaysThatTheLinkIsSimulated() {
    Backend backend =
        Host.backend()
            .withOptions(Map.of("Devices", " 3", "memory", "1 gb"))
            .withOptions(Map.of("link-rate", "512MiB/s"));
    assertThat(backend.availability().devices())
        .hasSize(3)
        .last()
        .isEqualTo(
            new DeviceInfo(
                "host",
                2,
                "Host memory (simulated link, 512 MiB/s)",
                DeviceInfo.Kind.CPU,
                1_000_000_000));
    assertThat(Host.backend().availability().devices())
        .extracting(DeviceInfo::name)
        .containsExactly("Host memory");
  }

  @ParameterizedTest
  @CsvSource({
    "devices, 0, from 1 to 4096",
    "devices, 99999999999, from 1 to 4096",
    "devices, two, not 'two'",
    "memory, 0, above zero",
    "memory, lots, memory: 'lots' is not a size",
    "link-rate, -1MB, link-rate: '-1MB' is not a size",
    "threads, 2, 'it takes devices, link-rate and memory'"
  })
  void badOptionNamesTheCause(String name, String value, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Host.backend().withOptions(Map.of(name, value)))
        .withMessageContaining(message);
  }
}
