package dev.headroom.cli;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.assertj.core.api.Assertions.assertThatNoException;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutputFilesTest {
  /** Under mpiexec, every rank checks rank 0's log while rank 0 sets the earlier one aside. */
  @Test
  void aLogThatAnotherRankMovesDuringTheCheckIsNoBadInput(@TempDir Path folder)
      throws IOException, ExecutionException, InterruptedException {
    Path log = Files.createFile(folder.resolve("run.hrlog"));
    FutureTask<Void> moving =
        new FutureTask<>(
            () -> {
              for (int i = 0; i < 20_000; i++) {
                Files.move(log, folder.resolve("earlier"), ATOMIC_MOVE);
                Files.createFile(log);
              }
              return null;
            });
    Thread.ofPlatform().start(moving);
    try {
      while (!moving.isDone()) {
        assertThatNoException()
            .isThrownBy(
                () -> OutputFiles.requireWritable("--event-log", log, OutputFiles.Kind.LOG));
      }
    } finally {
      moving.get();
    }
  }
}
