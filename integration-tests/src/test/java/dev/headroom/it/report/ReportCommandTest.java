package dev.headroom.it.report;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReportCommandTest {
  private static final String SMALL =
      "train --backend host --layers 6 --width 64 --heads 2 --context 32 --batch 2 --json";

  @TempDir Path folder;

  private String file(String name) {
    return folder.resolve(name).toString();
  }

  private List<String> filesLeft() throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(file -> file.getFileName().toString()).toList();
    }
  }

  private Map<String, String> contentsLeft() throws IOException {
    Map<String, String> contents = new HashMap<>();
    for (String name : filesLeft()) {
      contents.put(name, Files.readString(folder.resolve(name), StandardCharsets.ISO_8859_1));
    }
    return contents;
  }

  @ParameterizedTest
  @ValueSource(strings = {"--eviction schedule", "--eviction lru --optimizer-on host"})
  void predictedTrafficIsWithinTenPercentOfRealRuns(String option) {
    String train = SMALL + " --steps 4 " + option;
    List<String> budgets = List.of("768KiB", "1280KiB", "2MiB");
    List<Run> real =
        budgets.stream()
            .map(
                budget ->
                    Run.of(
                        train + " --device-budget " + budget + " --event-log",
                        file(budget),
                        Run.TEXT))
            .toList();
    Run.of(train + " --event-log", file("unbudgeted"), Run.TEXT).json();

    for (String log : List.of(budgets.getFirst(), "unbudgeted")) {
      List<JsonElement> predictions =
          Run.of("report --json --predict " + String.join(" --predict ", budgets), file(log))
              .json()
              .getAsJsonArray("predictions")
              .asList();
      for (int i = 0; i < budgets.size(); i++) {
        for (String key : List.of("bytes_to_device", "bytes_from_device")) {
          assertThat(predictions.get(i).getAsJsonObject().get(key).getAsLong())
              .as("%s at %s, from the log at %s", key, budgets.get(i), log)
              .isCloseTo(
                  real.get(i).eachStep(key).stream().mapToLong(JsonElement::getAsLong).sum(),
                  withinPercentage(10));
        }
      }
    }
  }

  @Test
  void generateWritesOnlyItsPage() throws IOException {
    Run run =
        Run.of(
            "generate --backend host --prompt a --tokens 2 --model",
            Run.TINY,
            "--report",
            file("r.html"));

    assertThat(run.out()).contains("report         " + file("r.html"));
    assertThat(filesLeft()).containsExactly("r.html");
  }

  @Test
  void aRunThatRunsOutOfMemoryStillWritesItsPageAndKeepsItsStatus() throws IOException {
    Run run =
        Run.of(
            SMALL + " --device-budget 1MiB --host-budget 1MiB --disk-budget 0 --report",
            file("r.html"),
            Run.TEXT);

    assertThat(run.status()).isEqualTo(3);
    assertThat(run.err()).contains("r.html: The run ran out of memory.");
    assertThat(filesLeft()).containsExactly("r.html");
  }

  @Test
  void badInputKeepsAnEarlierPage() throws IOException {
    String earlier = "<title>Headroom report</title> earlier";
    Files.writeString(folder.resolve("r.html"), earlier);

    Run run = Run.of(SMALL + " --report", file("r.html"), file("missing.txt"));

    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains("missing.txt");
    assertThat(Run.of("report --out", file("r.html"), Run.TEXT).err())
        .contains("not a Headroom event log");
    assertThat(folder.resolve("r.html")).hasContent(earlier);
    assertThat(filesLeft()).containsExactly("r.html");
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void badInputKeepsEarlierLogsAndPages(int devices) throws IOException {
    String train =
        "train --backend host --layers 1 --width 8 --heads 1 --context 4 --steps 1 --json --devices %d --report %s --event-log %s"
            .formatted(devices, file("r.html"), file("log"));
    Run.of(train, Run.TEXT).json();
    Map<String, String> before = contentsLeft();

    assertThat(
            Stream.of(
                Run.of(train, file("missing.txt")),
                Run.of(train + " --checkpoint nonsense", Run.TEXT),
                Run.of(train + " --eviction nonsense", Run.TEXT),
                Run.of(train + " --save", Run.TEXT, Run.TEXT),
                Run.of("generate --prompt a --model", file("missing"), "--event-log", file("log"))))
        .allSatisfy(run -> assertThat(run.status()).as(run.err()).isEqualTo(2));
    assertThat(contentsLeft()).isEqualTo(before);

    Run.of(train, Run.TEXT).json();
    assertThat(contentsLeft()).containsOnlyKeys(before.keySet());
    assertThat(contentsLeft().get("log")).isNotEqualTo(before.get("log"));
  }

  @Test
  void aLogThatIsBeingWrittenIsLeftAlone() throws IOException {
    EventLogWriter.create(folder.resolve("log")).close();
    Map<String, String> before = contentsLeft();

    try (FileChannel writer = FileChannel.open(folder.resolve("log"), StandardOpenOption.WRITE);
        FileLock _ = writer.lock()) {
      assertThat(Run.of(SMALL + " --event-log", file("log"), Run.TEXT).err())
          .contains("Another runtime is writing");
    }

    assertThat(contentsLeft()).isEqualTo(before);
  }

  @Test
  void aPageThatCouldNotBeWrittenIsRefusedBeforeTheRun() {
    assertThat(
            Stream.of(
                Run.of(SMALL + " --report", file("missing/r.html"), Run.TEXT),
                Run.of(SMALL + " --report", folder.toString(), Run.TEXT),
                Run.of(SMALL + " --report", file("same"), "--event-log", file("same"), Run.TEXT)))
        .allSatisfy(
            run -> {
              assertThat(run.status()).isEqualTo(2);
              assertThat(run.err()).startsWith("headroom: --report").hasLineCount(1);
            });
  }

  @Test
  void noOptionReplacesAFileOfAnotherKind() throws IOException {
    String text = Files.writeString(folder.resolve("mine.1"), "my only copy").toString();
    EventLogWriter.create(folder.resolve("log")).close();

    assertThat(
            Stream.of(
                Run.of(SMALL + " --event-log", text, text),
                Run.of(SMALL + " --report", text, Run.TEXT),
                Run.of(SMALL + " --devices 2 --event-log", file("mine"), Run.TEXT),
                Run.of(SMALL + " --devices 2 --report", file("mine"), Run.TEXT),
                Run.of("report --out", text, file("log")),
                Run.of("report --out", file("r.html"), "--chrome-trace", file("log"), file("log"))))
        .allSatisfy(
            run -> {
              assertThat(run.status()).isEqualTo(2);
              assertThat(run.err()).contains("would destroy").hasLineCount(1);
            });
    assertThat(Path.of(text)).hasContent("my only copy");
    assertThat(filesLeft()).containsExactlyInAnyOrder("mine.1", "log");
  }

  @Test
  void eachOptionReplacesWhatItWroteBefore() throws IOException {
    EventLogWriter.create(folder.resolve("log")).close();
    Run.of("report --json --out", file("r.html"), "--chrome-trace", file("t.json"), file("log"))
        .json();

    Run.of(
            "generate --json --backend host --prompt a --tokens 1 --model",
            Run.TINY,
            "--report",
            file("r.html"),
            "--event-log",
            file("log"))
        .json();
    Run.of("report --json --predict 1MiB --chrome-trace", file("t.json"), file("log")).json();

    assertThat(folder.resolve("t.json")).content().contains("wte.weight");
    assertThat(filesLeft()).containsExactlyInAnyOrder("r.html", "t.json", "log");
  }

  @Test
  void eachDeviceHasItsOwnFiles() throws IOException {
    Run.of(
            SMALL + " --steps 1 --devices 2 --report",
            file("r.html"),
            "--event-log",
            file("log"),
            Run.TEXT)
        .json();

    assertThat(filesLeft()).containsExactlyInAnyOrder("r.html", "r.1.html", "log", "log.1");
  }

  @Test
  @Tag("long")
  void eachRankUnderALauncherHasItsOwnPage() throws IOException {
    Mpi.MPICH
        .headroom(
            2,
            "train --backend host --layers 1 --width 8 --heads 1 --context 4 --steps 1 --json --report",
            file("r.html"),
            Run.TEXT)
        .json();

    assertThat(filesLeft()).containsExactlyInAnyOrder("r.html", "r.1.html");
  }

  @Test
  void aLogGivesAPageATraceAndAReplay() throws IOException {
    JsonObject run =
        Run.of(SMALL + " --steps 2 --device-budget 1MiB --event-log", file("log"), Run.TEXT).json();

    JsonObject report =
        Run.of("report --json --out", file("r.html"), "--chrome-trace", file("t.json"), file("log"))
            .json();
    JsonObject replay = Run.of("replay --json", file("log")).json();

    JsonObject totals = report.getAsJsonObject("totals");
    assertThat(totals.get("peak_device_bytes")).isEqualTo(run.get("peak_device_bytes"));
    assertThat(folder.resolve("t.json")).content().contains("\"step 2\"");
    assertThat(filesLeft()).contains("r.html");
    assertThat(replay.get("buffers")).isEqualTo(totals.get("allocations"));
    assertThat(replay.get("peak_live_bytes").getAsLong()).isBetween(900L << 10, 1L << 20);
    assertThat(Run.of("replay --budget 512KiB", file("log")).err())
        .containsPattern(", event \\d+: no room");

    byte[] whole = Files.readAllBytes(folder.resolve("log"));
    Files.write(folder.resolve("log"), Arrays.copyOf(whole, whole.length / 2));
    assertThat(Run.of("replay --placement default", file("log")).out())
        .contains("before the runtime closed");
    assertThat(Run.of("report", file("log")).out()).contains("Note: The log was cut short");
  }

  @Test
  void aNameCannotSteerTheTerminal() {
    try (EventLogWriter log = EventLogWriter.create(folder.resolve("log"))) {
      log.write(new LogEvent.Noticed(1, LogEvent.Trouble.LEAK, "tensor '</script><b>\u001b[2J%n'"));
    }

    assertThat(Run.of("report", file("log")).out()).contains("'</script><b>\uFFFD[2J%n'");
  }
}
