package dev.headroom.it.mpi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Main;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import dev.headroom.mpi.MpiCollectives;
import dev.headroom.shard.CollectiveException;
import dev.headroom.shard.Job;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Launchers that this machine lacks, imitated by their variables. */
class OtherLaunchersTest {
  private static final String UNKNOWN = "NEWRUN_RANK=0 NEWRUN_SIZE=2";

  /** Says what job it has joined. */
  static final class Joiner {
    private Joiner() {}

    public static void main(String[] arguments) {
      try (Job job = Job.join(1)) {
        String library = job.provider().equals("mpi") ? new MpiCollectives().libraryFile() : "none";
        System.out.print("a job of %d, by %s\n".formatted(job.ranks().getFirst().size(), library));
      } catch (CollectiveException e) {
        System.out.print(e.getMessage() + "\n");
      }
    }
  }

  private static List<String> with(String variables, List<String> command) {
    return Stream.concat(Stream.of(("env " + variables).split(" ", -1)), command.stream()).toList();
  }

  private static String join(String variables) {
    return Mpi.alone(Map.of("UCX_TLS", "self"), with(variables, Mpi.java(Joiner.class))).out();
  }

  private static Path mpich() throws IOException {
    try (Stream<Path> files = Files.list(Path.of("/usr/lib"))) {
      Optional<Path> found =
          files.map(folder -> folder.resolve("libmpich.so.12")).filter(Files::exists).findFirst();
      Prerequisites.require(found.isPresent(), "Debian's mpich is not installed");
      return found.orElseThrow();
    }
  }

  @Test
  void ranksUnderPalsJoinThroughCraysLibrary(@TempDir Path home) throws IOException {
    Path library = Files.createDirectory(home.resolve("lib")).resolve("libmpi_cray.so.12");
    Files.createSymbolicLink(library, mpich());
    List<String> command = new ArrayList<>();
    command.addAll(
        List.of("sh", "-c", "unset MPI_LOCALRANKID; PALS_RANKID=$PMI_RANK exec \"$@\"", "pals"));
    command.addAll(Mpi.java(Joiner.class));
    Run run = Mpi.MPICH.run(2, Map.of("CRAY_MPICH_DIR", home.toString()), command);
    assertThat(run.out().lines()).hasSize(2).containsOnly("a job of 2, by " + library);
  }

  @ParameterizedTest
  @ValueSource(strings = {"PALS_RANKID=1", "PALS_RANKID=0 PALS_LOCAL_SIZE=2", "ALPS_APP_PE=1"})
  void aRankUnderCraysLaunchersNeverRunsAlone(String variables) {
    assertThat(join(variables)).contains("Cray's", "set it to none");
  }

  @Test
  void trainingUnderAnUnknownLauncherIsRefused() {
    List<String> train =
        Mpi.java(Main.class, "train", Run.TEXT, "--backend", "host", "--steps", "1");
    Run run = Mpi.alone(Map.of(), with(UNKNOWN, train));
    assertThat(run.status()).isOne();
    assertThat(run.err()).contains("NEWRUN_RANK=0, NEWRUN_SIZE=2", "HEADROOM_MPI to none");
  }

  @Test
  void aLibraryThatIsNamedMustUnderstandTheUnknownLauncher() throws IOException {
    assertThat(join(UNKNOWN + " HEADROOM_MPI=" + mpich())).contains("MPI sees it alone");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        UNKNOWN + " HEADROOM_MPI=none",
        "PALS_RANKID=1 HEADROOM_MPI=none",
        "SLURM_PROCID=0 SLURM_NTASKS=8",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PALS_RANKID=0"
      })
  void aProcessThatIsMeantToRunAloneDoes(String variables) {
    assertThat(join(variables)).isEqualTo("a job of 1, by none\n");
  }

  @Test
  void aProgramWithoutTheProviderIsToldToAddIt() {
    String provider = Reactor.locationOf(MpiCollectives.class).toString();
    List<String> command = new ArrayList<>(Mpi.java(Joiner.class));
    int classPath = command.indexOf("-cp") + 1;
    command.set(
        classPath,
        Stream.of(command.get(classPath).split(File.pathSeparator, -1))
            .filter(entry -> !entry.equals(provider))
            .collect(Collectors.joining(File.pathSeparator)));
    assertThat(Mpi.MPICH.run(2, Map.of(), command).out().lines())
        .hasSize(2)
        .allMatch(line -> line.contains("add headroom-mpi"));
  }
}
