package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeviceIndexTest {
  @ParameterizedTest
  @CsvSource({
    "--device-index 0 --devices 2, --device-index chooses one device",
    "--device-index 1, The host backend has no device 1",
    "--device-index -1, The host backend has no device -1"
  })
  void anIndexThatCannotBeFollowedIsRefused(String options, String message) {
    Outcome outcome =
        Outcome.of(
            "train",
            Path.of("../../data/text/shakespeare.txt"),
            "--backend host --steps 0 " + options);

    assertThat(outcome.status()).isNotZero();
    assertThat(outcome.err()).contains(message);
  }
}
