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

  @Test
  void refusesAPickleThatNamesAGlobal() throws Exception {
    Files.writeString(folder.resolve("snapshot"), "cos\nmkdir\n(Vran\ntR.");
    assertThat(python(SCRIPT.toString(), "snapshot")).isEqualTo(2);
    assertThat(folder.resolve("err")).content().contains("os.mkdir").hasLineCount(1);
    assertThat(folder.resolve("ran")).doesNotExist();
  }
}
