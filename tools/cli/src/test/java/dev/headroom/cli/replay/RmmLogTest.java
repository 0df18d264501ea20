package dev.headroom.cli.replay;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.headroom.api.DataException;
import dev.headroom.cli.Outcome;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** RMM's logs as running programs leave them. */
class RmmLogTest {
  private static final String HEADER = "Thread,Time,Action,Pointer,Size,Stream\n";
  private static final String FIRST = "71,09:15:02.000001,allocate,0x7e00a000,4096,0x55ab\n";
  private static final String REST =
      """
      71,09:15:02.000002,allocate,0x7e00b000,512,0
      71,09:15:02.000003,free,0x7e00a000,4096,0x55ab
      """;
  private static final String CLEAN = HEADER + FIRST + REST;
  private static final String EARLY_FREE = "71,09:15:02.000000,free,0x7d000000,2097152,0x99\n";

  @TempDir Path folder;

  private Path file(String text) throws IOException {
    return Files.writeString(folder.resolve("log.csv"), text);
  }

  private Trace read(String text) throws IOException {
    return TraceReader.read(file(text));
  }

  private static List<Object> contents(Trace trace) {
    return List.of(
        trace.lifetimes(), IntStream.range(0, trace.eventCount()).mapToObj(trace::stream).toList());
  }

  private void assertReadsAsClean(String text, int skippedLines) throws IOException {
    Trace trace = read(text);
    assertThat(contents(trace)).as(text).isEqualTo(contents(read(CLEAN)));
    assertThat(trace.skippedLines).as(text).isEqualTo(skippedLines);
  }

  static Stream<String> wholeLogs() {
    return Stream.of(
        FIRST + REST,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(',', ';'),
        CLEAN.replace("4096", "\"4,096\""),
        FIRST + HEADER + REST,
        "Starting,\"unclosed\n".repeat(5001) + CLEAN);
  }

  @ParameterizedTest
  @MethodSource("wholeLogs")
  void aWholeLogHasNothingSkipped(String text) throws IOException {
    assertReadsAsClean(text, 0);
  }

  @Test
  void wideCharactersDoNotHideTheLastLineEnd() throws IOException {
    Path file = Files.writeString(folder.resolve("wide"), "\ufeff" + HEADER + FIRST, UTF_16LE);
    assertThat(TraceReader.read(file).peakLiveBytes).isEqualTo(4096);
  }

  @Test
  void aLogMayStartAtAnyByte() throws IOException {
    assertReadsAsClean(HEADER + FIRST + EARLY_FREE + REST, 1);
    for (int start = 0; start < EARLY_FREE.length() - 1; start++) {
      assertReadsAsClean(EARLY_FREE.substring(start) + FIRST + REST, 1);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "\0\0\0"})
  void aLogMayEndAtAnyByteAndNoCutNumberIsRead(String padding) throws IOException {
    String last = "71,09:15:02.000004,allocate,0x7e00c000,1048576,0x55ab";
    for (int end = 1; end < last.length(); end++) {
      assertReadsAsClean(CLEAN + last.substring(0, end) + padding, 1);
    }
  }

  @Test
  void aCutSizeIsNotReadInTheLastColumnNorBeforeALastMessage() throws IOException {
    assertThat(read("Action,Pointer,Size\nallocate,0xa0,4096\nallocate,0xb0,10").peakLiveBytes)
        .isEqualTo(4096);
    assertReadsAsClean(CLEAN + "71,09:15:02.000004,allocate,0x7e00c000,10\nKilled\n", 2);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "26/01/05 09:15:02 INFO Executor: Finished task 3.0 in stage 1.0 (TID 7)",
        "2026-01-05 09:15:02,123 INFO pool: total,free,used,4096,512",
        "[WARN] shapes: 1,2,3,4,5,6,7,8",
        "\"an unclosed quote, at the start",
        "options: a, \"b\" and c, \"d",
        "\tat com.example.Task.run(Task.java:12)"
      })
  void otherLinesAreSkipped(String line) throws IOException {
    assertReadsAsClean(HEADER + line + "\n" + FIRST + line + "\n" + REST + line, 3);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          71,09:15:02.000004,allocate,0x7e00c000,10               | the row ends before
          71,09:15:02.000004,allo                                 | the row ends before
          71,09:15:02.000004,free,0x7e00a000,4096,0               | '0x7e00a000' is freed twice
          71,09:15:02.000004,free,0x7e00b000,513,0                | '0x7e00b000' is freed with 513
          71,09:15:02.000004,allocate,0x7e00b000,512,0            | '0x7e00b000' was allocated on
          71,09:15:02.000004,resize,0x7e00b000,512,0              | the action is allocate
          71,09:15:02.000004,allocate,0x7e00c000,5INFO x,0        | '5INFO x' in the column 'size'
          09:15:02,1 INFO 71,09:15:02.000004,allocate,0xc0,512,0  | the row has more cells
          """)
  void damageAmongTheRowsIsRefused(String row, String problem) {
    assertThatExceptionOfType(DataException.class)
        .isThrownBy(() -> read(CLEAN + row + "\n" + FIRST))
        .withMessageContaining("line 5: " + problem);
  }

  @Test
  void theNoteIsInTheTextAndInJson() throws IOException {
    Path log = file(HEADER + EARLY_FREE + "INFO a\nINFO b\n" + FIRST + "71,09:15:02.0,free,0x7e");
    String note =
        "Skipped a free of 2 MiB allocated before the log starts (line 2);"
            + " 2 lines that are not RMM's (from line 3); a row that looks cut (line 6)";
    assertThat(Outcome.of("replay", log, "").out()).contains(note);
    Outcome json = Outcome.of("replay", log, "--json");
    assertThat(json.json().get("note").getAsString()).isEqualTo(note);
    assertThat(json.figure("skipped_lines")).isEqualTo(4);
    assertThat(Outcome.of("replay", file(CLEAN), "--json").json().get("note").isJsonNull())
        .isTrue();
  }
}
