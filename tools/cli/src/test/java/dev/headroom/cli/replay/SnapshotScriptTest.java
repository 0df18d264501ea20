package dev.headroom.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SnapshotScriptTest {
  private static final Path SCRIPT = Path.of("../../scripts/snapshot_to_trace.py").toAbsolutePath();

  /** The block at 0 and the first one at 512 are older than the history. */
  private static final String WRITE_SNAPSHOT =
      """
      import gzip, pickle
      def event(action, addr, size, stream=0):
          return dict(action=action, addr=addr, size=size, stream=stream)
      blocks = [dict(size=512, requested_size=100, state="active_allocated"),
                dict(size=512, requested_size=300, state="active_allocated"),
                dict(size=512, requested_size=400, state="inactive")]
      history = [event("free_requested", 512, 200), event("alloc", 1024, 400, 77),
                 event("free_completed", 512, 200), event("alloc", 512, 300),
                 dict(action="oom", size=9, stream=0), event("free_completed", 1024, 400, 77)]
      with gzip.open("snapshot", "wb") as file:
          pickle.dump(dict(segments=[dict(device=1, address=0, stream=0, blocks=blocks)],
                           device_traces=[[], history]), file)
      """;

  /**
   * One address serves a block that is older than the history, and then three more. The last still
   * waits for another stream. The argument is a test for the entries to leave out.
   */
  private static final String WRITE_WITHOUT =
      """
      import pickle, sys
      actions = ["free_requested", "free_completed", "alloc"] * 3 + ["free_requested"]
      history = [dict(action=action, addr=4096, size=1024, stream=0)
                 for i, action in enumerate(actions) if not eval(sys.argv[1])]
      blocks = [dict(size=1024, state="active_pending_free")]
      with open("snapshot", "wb") as file:
          pickle.dump(dict(segments=[dict(device=0, address=4096, stream=0, blocks=blocks)],
                           device_traces=[history]), file)
      """;

  @TempDir Path folder;

  private int python(String... arguments) throws IOException, InterruptedException {
    List<String> command = Stream.concat(Stream.of("python3"), Stream.of(arguments)).toList();
    try {
      return new ProcessBuilder(command)
          .directory(folder.toFile())
          .redirectOutput(folder.resolve("out").toFile())
          .redirectError(folder.resolve("err").toFile())
          .start()
          .waitFor();
    } catch (IOException e) {
      if (Boolean.parseBoolean(System.getenv("CI"))) {
        throw e;
      }
      return abort("python3 is not installed");
    }
  }

  @Test
  void convertsASnapshotWithBlocksOlderThanItsHistory() throws Exception {
    assertThat(python("-c", WRITE_SNAPSHOT)).isZero();
    assertThat(python(SCRIPT.toString(), "snapshot")).isZero();
    assertThat(Files.readAllLines(folder.resolve("out")))
        .containsExactly(
            "op,id,bytes,stream",
            "alloc,0,100,0",
            "alloc,1,200,0",
            "alloc,2,400,1",
            "free,1,200,0",
            "alloc,3,300,0",
            "free,2,400,1",
            "free,0,100,0",
            "free,3,300,0");
    assertThat(TraceReader.read(folder.resolve("out")).peakLiveBytes).isEqualTo(800);
    assertThat(python(SCRIPT.toString(), "snapshot", "--device", "0")).isEqualTo(2);
    assertThat(folder.resolve("err")).content().contains("[1]");
  }

  @ParameterizedTest
  @CsvSource({
    "False",
    "action == 'free_completed'",
    "action == 'free_requested'",
    "action == 'free_completed' and i > 3"
  })
  void eitherKindOfFreeIsEnough(String skipped) throws Exception {
    assertThat(python("-c", WRITE_WITHOUT, skipped)).isZero();
    assertThat(python(SCRIPT.toString(), "snapshot")).isZero();
    Trace trace = TraceReader.read(folder.resolve("out"));
    assertThat(trace.bufferCount()).isEqualTo(4);
    assertThat(trace.peakLiveBytes).isEqualTo(1024);
  }

  @ParameterizedTest
  @CsvSource({
    "action != 'alloc', free_requested and free_completed",
    "action == 'alloc', lacks alloc",
    "i == 2, some alloc",
    "2 < i < 5, some free"
  })
  void aHistoryThatCannotBePairedNamesWhatItLacks(String skipped, String lack) throws Exception {
    assertThat(python("-c", WRITE_WITHOUT, skipped)).isZero();
    assertThat(python(SCRIPT.toString(), "snapshot")).isEqualTo(2);
    assertThat(folder.resolve("err")).content().contains(lack, "skip_actions").hasLineCount(1);
  }

  @Test
  void refusesAPickleThatNamesAGlobal() throws Exception {
    Files.writeString(folder.resolve("snapshot"), "cos\nmkdir\n(Vran\ntR.");
    assertThat(python(SCRIPT.toString(), "snapshot")).isEqualTo(2);
    assertThat(folder.resolve("err")).content().contains("os.mkdir").hasLineCount(1);
    assertThat(folder.resolve("ran")).doesNotExist();
  }
}
