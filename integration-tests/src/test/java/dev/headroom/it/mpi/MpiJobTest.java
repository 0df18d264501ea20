package dev.headroom.it.mpi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import dev.headroom.shard.Job;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Real jobs. Starting one is what costs time, so some play several scenes. */
@Tag("long")
class MpiJobTest {
  private static Run play(Mpi mpi, int ranks, String... scenes) {
    return mpi.run(ranks, Map.of(), Mpi.java(RankProgram.class, scenes));
  }

  private static List<String> outcomes(Run run, String scene, int ranks) {
    List<String> outcomes =
        run.out()
            .lines()
            .filter(line -> line.matches(scene + " \\d: .*"))
            .sorted()
            .map(line -> line.substring(line.indexOf(": ") + 2))
            .toList();
    assertThat(outcomes).as(run.toString()).hasSize(ranks);
    return outcomes;
  }

  @ParameterizedTest
  @CsvSource({
    "MPICH,1", "MPICH,2", "MPICH,3", "MPICH,4",
    "OPEN_MPI,1", "OPEN_MPI,2", "OPEN_MPI,3", "OPEN_MPI,4"
  })
  void givesTheSameBitsAsThreadsAndKeepsTheJvmsSignals(Mpi mpi, int ranks) {
    // A site's own setting, under which UCX would take the JVM's signals.
    Map<String, String> environment = Map.of("UCX_ERROR_SIGNALS", "SEGV,BUS");
    Run run = mpi.run(ranks, environment, Mpi.java(RankProgram.class, "operations"));
    assertThat(run.status()).as(run.toString()).isZero();
    try (Job threads = Job.join("in-process", ranks)) {
      assertThat(outcomes(run, "operations", ranks)).isEqualTo(threads.run(Operations::checksum));
    }
    assertThat(outcomes(run, "handlers kept", ranks)).containsOnly("true");
    assertThat(outcomes(run, "loaded early", ranks)).containsOnly("false");
  }

  @ParameterizedTest
  @EnumSource
  void everyRankLearnsWhatWentWrongAndCanJoinAgain(Mpi mpi) {
    Run run = play(mpi, 3, "disagree", "leave", "fail", "two-ranks", "exit");
    assertThat(run.status()).as(run.toString()).isZero();
    assertThat(outcomes(run, "disagree", 3))
        .allSatisfy(
            message ->
                assertThat(message)
                    .contains("rank 0 asked for an all-gather of 'layer 0'")
                    .contains("ranks 1-2 asked for an all-gather of 'layer 1'"));
    assertThat(outcomes(run, "leave", 3)).allMatch(each -> each.contains("rank 1 asked to leave"));
    String echo = "Rank 1 failed: The text is empty";
    assertThat(outcomes(run, "fail", 3)).containsExactly(echo, "The text is empty", echo);
    assertThat(outcomes(run, "two-ranks", 3)).allMatch(each -> each.contains("holds one rank"));
    assertThat(outcomes(run, "exit", 2)).allMatch(each -> each.startsWith("Rank 1 has exited"));
  }

  @ParameterizedTest
  @CsvSource({"MPICH,kill", "MPICH,throw", "OPEN_MPI,kill", "OPEN_MPI,throw"})
  void aRankThatDiesEndsTheJob(Mpi mpi, String how) {
    assertEndedInTime(play(mpi, 2, how));
  }

  @Test
  void aFailureEndsRanksThatMakeNoCall() {
    // Side by side, since each only waits for the grace to pass.
    Stream.of(Mpi.values())
        .parallel()
        .forEach(
            mpi -> {
              Run run = play(mpi, 2, "fail-unheard");
              assertEndedInTime(run);
              assertThat(run.err()).contains("Rank 1 failed: The text is empty");
            });
  }

  @Test
  void aRankThatExitsBeforeStartingMpiIsNotAwaitedForEver() {
    List<String> command = new ArrayList<>(Mpi.java(RankProgram.class, "operations"));
    command.add(1, "-Dheadroom.mpi.startSeconds=1");
    command.addAll(List.of(":", "-n", "1", "false"));
    Run run = Mpi.MPICH.run(1, Map.of(), command);
    assertThat(run.status()).isNotZero();
    assertThat(run.out()).contains("Not every rank started MPI within 1 s");
  }

  private static void assertEndedInTime(Run run) {
    long now = System.currentTimeMillis();
    assertThat(run.status()).as(run.toString()).isNotZero();
    assertThat(run.out()).contains("died at ").doesNotContain("went on");
    long died = Long.parseLong(run.out().replaceFirst("(?s).*died at (\\d+).*", "$1"));
    assertThat(now - died).isLessThan(30_000);
  }

  @ParameterizedTest
  @CsvSource({"MPICH,Open MPI", "OPEN_MPI,mpich"})
  void theOtherLaunchersLibraryIsRefused(Mpi mpi, String library) {
    Map<String, String> environment =
        Map.of(
            "HEADROOM_MPI", library,
            "UCX_TLS", "self,sm",
            "OMPI_MCA_btl", "self",
            "OMPI_MCA_oob_tcp_if_include", "lo");
    Run run = mpi.run(2, environment, Mpi.java(RankProgram.class, "operations"));
    assertThat(outcomes(run, "operations", 2))
        .allMatch(each -> each.contains("does not match the launcher: it sees rank 0 of 1"));
  }

  @ParameterizedTest
  @EnumSource
  void anErrorInMpiIsAnException(Mpi mpi) {
    assertThat(outcomes(play(mpi, 1, "mpi-error"), "mpi-error", 1).getFirst())
        .startsWith("MPI_Ibcast failed in ")
        .containsIgnoringCase("invalid root");
  }

  @ParameterizedTest
  @EnumSource
  void anErrorFoundWhileWaitingIsAnExceptionThatNamesIt(Mpi mpi) {
    assertThat(outcomes(play(mpi, 2, "truncate"), "truncate", 1).getFirst())
        .startsWith("MPI_Test failed in ")
        .containsIgnoringCase("message truncated");
  }

  @ParameterizedTest
  @EnumSource
  void anErrorNeverHandsBackMemoryThatMpiStillUses(Mpi mpi) {
    Run run = play(mpi, 2, "error-in-flight");
    assertEndedInTime(run);
    assertThat(run.out()).doesNotContain("error-in-flight 1:");
    assertThat(run.err()).contains("Rank 1 failed with messages in flight: MPI_Irecv failed");
  }

  @ParameterizedTest
  @CsvSource({"MPICH,finalise", "OPEN_MPI,start-and-finalise"})
  void nothingCallsMpiOnceTheProgramHasFinalisedIt(Mpi mpi, String how) {
    Run run = play(mpi, 1, how, "operations");
    assertThat(run.status()).as(run.toString()).isZero();
    assertThat(outcomes(run, "operations", 1).getFirst()).startsWith("MPI has been finalised");
  }

  @ParameterizedTest
  @EnumSource
  @EnabledIfSystemProperty(
      named = "headroom.large",
      matches = "true",
      disabledReason = "it takes gigabytes; run it with -Dheadroom.large=true")
  void movesPiecesPastTwoGibibytes(Mpi mpi) {
    assertThat(outcomes(play(mpi, 2, "large"), "large", 2)).containsOnly("7 8 6");
  }
}
