package dev.headroom.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ByteSizeTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "512MiB|536870912",
        "1.5 gb|1500000000",
        "8G|8589934592",
        "1048576|1048576",
        "1_048_576 bytes|1048576",
        "' 4Gi '|4294967296",
        "2kB|2000",
        ".5k|512",
        "0|0",
        "7B|7"
      })
  void readsSizesAsPeopleWriteThem(String text, long bytes) {
    assertThat(ByteSize.parse(text).bytes()).isEqualTo(bytes);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "1,5GB|comma is ambiguous",
        "-1|not a size",
        "''|not a size",
        "5 parsecs|not a size",
        "0.8|add a unit",
        "1.000|add a unit",
        "8EiB|too large",
        "0%|above 0%",
        "120%|at most at 100%",
        "half%|not a share"
      })
  void namesWhatIsWrong(String text, String cause) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Budget.parse(text))
        .withMessageContaining(cause);
  }

  @Test
  void aShareIsOfTheWholeTier() {
    assertThat(Budget.parse("12.5 %").bytesOutOf(80L << 30)).isEqualTo(10L << 30);
    assertThat(Budget.parse("1MiB").bytesOutOf(80L << 30)).isEqualTo(1 << 20);
  }

  @Test
  void showsBinaryUnits() {
    assertThat(new ByteSize(1023)).hasToString("1023 B");
    assertThat(new ByteSize(53_739_520)).hasToString("51.25 MiB");
    assertThat(ByteSize.ofGibibytes(100)).hasToString("100 GiB");
  }

  @Test
  void aRoundedUpSizeIsStillEnoughWhenTypedBackIn() {
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < 10_000; i++) {
      long bytes = random.nextLong(1L << random.nextInt(1, 50));
      assertThat(ByteSize.parse(new ByteSize(bytes).roundedUp().toString()).bytes())
          .isBetween(bytes, bytes + bytes / 100 + 1);
    }
  }
}
