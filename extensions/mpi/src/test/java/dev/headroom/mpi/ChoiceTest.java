package dev.headroom.mpi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ChoiceTest {
  private static Choice choice(String setting, String variables) {
    Map<String, String> environment =
        Stream.of(variables.split(" ", -1))
            .map(pair -> pair.split("=", -1))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
    return Choice.of(setting, environment);
  }

  @ParameterizedTest
  @CsvSource({
    "OMPI_COMM_WORLD_RANK=2 PMIX_RANK=2, Open MPI's mpiexec, libmpi.so.40",
    "OMPI_COMM_WORLD_RANK=2 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2, Open MPI's mpiexec, libmpi.so.40",
    "PMI_RANK=2 PMI_SIZE=4, MPICH's mpiexec, libmpich.so.12",
    "PMI_ID=2 PMI_PORT=here, MPICH's mpiexec, libmpich.so.12",
    "PMI_RANK=2 MPI_LOCALRANKID=0 SLURM_STEP_NUM_TASKS=2, MPICH's mpiexec, libmpich.so.12",
    "PMI_RANK=2 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4, srun with PMI-2, libmpich.so.12",
    "PMIX_RANK=2 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4, srun with PMIx, libmpi.so.40",
    "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4, srun, libmpich.so.12"
  })
  void theLauncherGivesTheRankAndTheLibrary(String variables, String launcher, String library) {
    Choice choice = choice("", variables);
    assertThat(choice.launch().orElseThrow().launcher()).isEqualTo(launcher);
    assertThat(choice.launch().orElseThrow().rank()).isEqualTo(2);
    assertThat(choice.candidates(List.of())).first().isEqualTo(library);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "HOME=/",
        "PMI_RANK=",
        "SLURM_PROCID=0 SLURM_NTASKS=8",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"
      })
  void shellsBatchScriptsAndLoneTasksAreNotLaunched(String variables) {
    assertThat(choice("", variables).launch()).isEmpty();
  }

  @Test
  void theSettingOverridesTheLauncher() {
    assertThat(choice(" Open-MPI", "PMI_RANK=0").candidates(List.of()))
        .containsExactly("libmpi.so.40");
    assertThat(choice("/opt/My MPI/libmpi.so", "PMI_RANK=0").candidates(List.of()))
        .containsExactly("/opt/My MPI/libmpi.so");
    assertThat(choice("None", "PMI_RANK=0").launch()).isEmpty();
  }

  @Test
  void theLaunchersOwnInstallationComesFirst(@TempDir Path prefix) throws IOException {
    Files.createDirectory(prefix.resolve("bin"));
    Path own =
        Files.createFile(Files.createDirectory(prefix.resolve("lib")).resolve("libmpi.so.12"));
    Choice choice = choice("", "PMI_RANK=0");
    assertThat(choice.candidates(List.of(prefix.resolve("bin/hydra_pmi_proxy"))))
        .startsWith(own.toString(), "libmpich.so.12");
    assertThat(choice.candidates(List.of(prefix.resolve("bin/bash")))).startsWith("libmpich.so.12");
  }

  @Test
  void srunWithoutAPluginIsToldWhichToUse() {
    Launch launch = choice("", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4").launch().orElseThrow();
    assertThat(launch.conflict("MPICH", 0, 4)).isEmpty();
    assertThat(launch.conflict("MPICH", 0, 1).orElseThrow())
        .contains("it sees rank 0 of 1, but srun started rank 0 of 4", "srun --mpi=pmix");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aSettingThatIsNoMpiLibraryIsNamed() {
    assertThatThrownBy(() -> Library.load(choice("mpitch", "HOME=/")))
        .hasMessageContainingAll("'mpitch'", "mpich, openmpi, none");
    assertThatThrownBy(() -> Library.load(choice("libm.so.6", "HOME=/")))
        .hasMessageContaining("libm.so.6 is neither");
  }
}
