package dev.headroom.it.kill;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The quick form of {@code scripts/kill-test}. */
@Tag("long")
class KillTest {
  @Test
  void aRunThatIsKilledWhileItSavesOrSpillsResumesExactlyAndLeavesNoSpillFile(@TempDir Path folder)
      throws IOException, InterruptedException {
    Prerequisites.require(Files.isDirectory(Path.of("/proc/self/fd")), "needs Linux's /proc");
    Kills run = new Kills(folder, Path.of(Run.TEXT), 0);
    run.series(2, List.of(Phase.SUBFOLDER, Phase.SPILLING), 1);
    assertThat(run.kills).extracting(Kills.Kill::phase).hasSize(2).doesNotContain(Phase.OPENING);
  }
}
