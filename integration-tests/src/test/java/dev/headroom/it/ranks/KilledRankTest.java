package dev.headroom.it.ranks;

import static dev.headroom.it.support.Run.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.SaveFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class KilledRankTest {
  private static final String DRAFTS = ".model.safetensors.saving";

  @TempDir Path folder;

  @Test
  void aRankKilledInTrainingEndsTheJobAndLeavesTheLastSave()
      throws IOException, InterruptedException {
    String save = folder.toString();
    Run.of(
            "train --json --backend host --layers 1 --width 8 --context 4 --steps 1",
            TEXT,
            "--save",
            save)
        .json();
    byte[] before = Files.readAllBytes(folder.resolve("model.safetensors"));
    List<String> command =
        TrainOnRanksTest.command(
            "host", "train --steps 1000000", TEXT, "--resume", save, "--save", save);
    CompletableFuture<Run> job =
        CompletableFuture.supplyAsync(
            () -> Mpi.MPICH.run(2, Map.of(), command), Thread::startVirtualThread);
    // The folder is reserved just before the first step.
    while (Files.notExists(folder.resolve(DRAFTS)) && !job.isDone()) {
      Thread.sleep(20);
    }
    ProcessHandle.current()
        .children()
        .filter(child -> child.info().command().orElse("").contains("mpiexec"))
        .flatMap(ProcessHandle::descendants)
        .filter(process -> process.info().command().orElse("").endsWith("/java"))
        .reduce((_, later) -> later)
        .ifPresent(ProcessHandle::destroyForcibly);
    long killed = System.nanoTime();

    assertThat(join(job).status()).isNotIn(0, 2, 3);
    assertThat(Duration.ofNanos(System.nanoTime() - killed)).isLessThan(Duration.ofSeconds(30));
    assertThat(folder.resolve("model.safetensors")).hasBinaryContent(before);
    Run resumed =
        Run.of("train --json --backend host --steps 1", TEXT, "--resume", save, "--save", save);
    assertThat(resumed.json().get("first_step").getAsInt()).isEqualTo(1);
  }

  @Test
  void aRankKilledInTheMiddleOfASaveLeavesTheLastOneWhole() {
    Run run = Mpi.OPEN_MPI.run(2, Map.of(), Mpi.java(DyingSaver.class, folder.toString()));
    assertThat(run.status()).isNotZero();
    assertThat(folder.resolve(DRAFTS).resolve("optimizer.safetensors"))
        .as(run.err())
        .isNotEmptyFile();
    try (Save save = Save.open(folder)) {
      assertThat(save.step()).isEqualTo(1);
    }
    SaveFolder.reserve(folder, Map.of(), 0).close();
    assertThat(folder.resolve(DRAFTS)).doesNotExist();
  }

  /** Unwraps the exception that skips a test. */
  private static Run join(CompletableFuture<Run> job) {
    try {
      return job.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }
}
