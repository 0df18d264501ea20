package dev.headroom.report;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Never rewrite the fixture: every release must open it. */
class StoredLogTest {
  /** Two training steps of a one-layer GPT-2 in 256 KiB. The figures are those that it printed. */
  @Test
  void logOfFormatVersionOneGivesItsRunsFigures(@TempDir Path folder) throws IOException {
    Report report = Report.of(Path.of("src/test/resources/run-version-1.hrlog"));

    assertThat(report.isCutShort()).isFalse();
    assertThat(report.warnings()).isEmpty();
    assertThat(report.eventCount()).isEqualTo(2134);
    assertThat(report.totals())
        .containsEntry("bytes_to_device", 281_344L)
        .containsEntry("bytes_from_device", 290_944L)
        .containsEntry("peak_device_bytes", 262_144L)
        .containsEntry("peak_host_bytes", 19_927_040L);
    assertThat(report.predictions()).isNotEmpty();
    report.writePage(folder.resolve("page.html"));
    assertThat(Logs.dataOf(folder.resolve("page.html")).toString()).contains("wte.weight");
  }
}
