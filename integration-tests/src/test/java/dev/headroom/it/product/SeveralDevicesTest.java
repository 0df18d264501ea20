package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.backend.host.Host;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.it.support.CopiesBetweenBackends;
import dev.headroom.it.support.Run;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SeveralDevicesTest {
  private static List<JsonObject> links(Run run) {
    return run.json().getAsJsonArray("links").asList().stream()
        .map(JsonElement::getAsJsonObject)
        .toList();
  }

  @Test
  void matrixShowsWhatWasNotMeasuredAsUnknown() {
    Run run = Run.of("devices --backend host --devices 3 --json");

    assertThat(links(run))
        .hasSize(6)
        .allMatch(link -> link.get("peer_access").getAsBoolean())
        .allMatch(link -> link.get("bytes_per_second").isJsonNull())
        .allMatch(link -> link.get("latency_seconds").isJsonNull());
    assertThat(run.err())
        .containsPattern("host:1 +yes, host memory +- +yes, host memory")
        .contains("Bandwidth and latency are unknown");
  }

  @Test
  void measuredMatrixSaysThatItsLinkIsSimulated() {
    Run run = Run.of("devices --backend host --devices 2 --link-rate 50MB --measure --json");

    assertThat(links(run))
        .hasSize(2)
        .allSatisfy(
            link -> {
              assertThat(link.get("kind").getAsString()).isEqualTo("simulated");
              assertThat(link.get("bytes_per_second").getAsLong()).isBetween(1L, 50_000_000L);
              assertThat(link.get("latency_seconds").getAsDouble()).isPositive();
            });
    assertThat(run.err()).contains("Bandwidth", "iB/s", "Latency");
  }

  @Test
  void backendsHaveNoPeerAccessToEachOtherAndAreStaged() {
    Run.requireBackend("opencl");

    assertThat(links(Run.of("devices --json")))
        .filteredOn(link -> link.get("from").getAsString().equals("host:0"))
        .isNotEmpty()
        .noneMatch(link -> link.get("peer_access").getAsBoolean())
        .allMatch(link -> link.get("kind").getAsString().equals("unknown"));
    CopiesBetweenBackends.check(Host.backend(), OpenCl.backend());
  }

  @ParameterizedTest
  @CsvSource({
    "--devices 0,from 1 to 64",
    "--devices 65,from 1 to 64",
    "--backend opencl --devices 2,for the host backend",
    "--backend nope,no backend named"
  })
  void badOptionsAreExplained(String options, String message) {
    Run run = Run.of("devices " + options);

    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains(message);
  }
}
