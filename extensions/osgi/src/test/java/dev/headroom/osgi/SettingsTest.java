package dev.headroom.osgi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ByteSize;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
  @ParameterizedTest
  @ValueSource(strings = {"device-budget", "deviceBudget", "DEVICE_BUDGET", "device.budget "})
  void aKeyMayBeSpeltInAnyWay(String key) {
    assertThat(Settings.parse(Map.of(key, " 2 MiB ")).deviceBudget())
        .contains(ByteSize.ofMebibytes(2));
  }

  @Test
  void numbersBlanksAndTheKeysOfToolsAreTakenAsTheyCome() {
    Settings settings =
        Settings.parse(
            Map.of(
                "device-budget", 4096L,
                "backend", "",
                "service.pid", "dev.headroom",
                "felix.fileinstall.filename", "dev.headroom.cfg"));
    assertThat(settings).isEqualTo(Settings.parse(Map.of("device-budget", "4096")));
  }

  @ParameterizedTest
  @CsvSource({"0,0", "250ms,250", "1.5 s,1500", "2MIN,120000", "1h,3600000"})
  void timesHaveUnits(String text, long millis) {
    assertThat(Settings.parse(Map.of("drain-limit", text)).drainLimit())
        .isEqualTo(Duration.ofMillis(millis));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          budget | 1GiB | There is no key 'budget'; choose from name, backend, device-index
          device-budget | plenty | device-budget:
          scope-limit | -1 | scope-limit:
          device-index | first | device-index: 'first' is not a number
          drain-limit | 10 | drain-limit: '10' is not a time; write it with a unit
          deduplication | sometimes | choose from off, when-free, always
          virtual-memory | maybe | virtual-memory: 'maybe' is not true or false
          pressure-threshold | 80 | pressure-threshold: A pressure threshold lies from 0 to 1
          backend.devices | 2 | name it with the key backend
          """)
  void aMistakeIsNamed(String key, String value, String message) {
    assertThatThrownBy(() -> Settings.parse(Map.of(key, value)))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void twoSpellingsOfOneKeyAreRefused() {
    assertThatThrownBy(() -> Settings.parse(Map.of("host-budget", "1G", "hostBudget", "2G")))
        .hasMessage("host-budget is given twice; remove one");
  }
}
