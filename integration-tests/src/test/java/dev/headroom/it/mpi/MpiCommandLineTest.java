package dev.headroom.it.mpi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Main;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MpiCommandLineTest {
  @Test
  void onlyRankZeroPrints() {
    Run run = Mpi.MPICH.headroom(2, "--help");
    assertThat(run.status()).isZero();
    assertThat(run.out()).containsOnlyOnce("Usage: headroom");
  }

  @Test
  @Tag("long")
  void aMistakeOnEveryRankIsReportedOnce() {
    Run run = Mpi.OPEN_MPI.headroom(2, "train --stepz 1", Run.TEXT);
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).containsOnlyOnce("--stepz");
  }

  @ParameterizedTest
  @EnumSource
  @Tag("long")
  void aFileThatOneRankLacksIsReportedByRankZero(Mpi mpi) {
    List<String> command = new ArrayList<>(train(Run.TEXT));
    command.addAll(List.of(":", "-n", "1"));
    command.addAll(train("absent.txt"));
    Run run = mpi.run(1, Map.of(), command);
    assertThat(run.status()).as(run.err()).isEqualTo(2);
    assertThat(run.err()).containsOnlyOnce("headroom: ").contains("Rank 1 failed", "absent.txt");
  }

  private static List<String> train(String text) {
    return Mpi.java(
        Main.class, "train", text, "--model", Run.TINY, "--backend", "host", "--steps", "1");
  }
}
