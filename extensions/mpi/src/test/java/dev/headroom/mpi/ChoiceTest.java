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
    "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4, srun, libmpich.so.12",
    "PALS_RANKID=2, Cray's PALS, libmpi_cray.so.12",
    "PALS_RANKID=2 PMI_RANK=2 PMIX_RANK=2, Cray's PALS, libmpi_cray.so.12",
    "ALPS_APP_PE=2, Cray's aprun, libmpi_cray.so.12",
    "PALS_RANKID=2 PMI_RANK=2 SLURM_STEP_NUM_TASKS=4, srun with Cray's plugin, libmpi_cray.so.12",
    "PALS_RANKID=0 PMI_RANK=2 MPI_LOCALRANKID=0, MPICH's mpiexec, libmpich.so.12"
  })
  void theLauncherGivesTheRankAndTheLibrary(String variables, String launcher, String library) {
    Choice choice = choice("", variables);
    assertThat(choice.launch().orElseThrow().launcher()).hasToString(launcher);
    assertThat(choice.launch().orElseThrow().rank()).isEqualTo(2);
    assertThat(choice.candidates(List.of())).first().isEqualTo(library);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "HOME=/",
        "PMI_RANK=",
        "SLURM_PROCID=0 SLURM_NTASKS=8",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1",
        "PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1",
        "PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"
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

  private static String library(Path folder, String name) throws IOException {
    return Files.createFile(Files.createDirectories(folder).resolve(name)).toString();
  }

  @Test
  void openMpiFiveIsFoundWhereItSaysOrBesidePrte(@TempDir Path prefix) throws IOException {
    List<Path> prte = List.of(Files.createDirectory(prefix.resolve("bin")).resolve("prte"));
    String beside = library(prefix.resolve("lib"), "libmpi.so.40");
    String apart = library(prefix.resolve("apart"), "libmpi.so.40");
    assertThat(choice("", "OMPI_COMM_WORLD_RANK=0").candidates(prte)).startsWith(beside);
    Map<String, String> environment =
        Map.of("OMPI_COMM_WORLD_RANK", "0", "OMPI_LIBDIR_LOC", prefix.resolve("apart").toString());
    assertThat(Choice.of("", environment).candidates(prte)).startsWith(apart, beside);
  }

  @Test
  void craysLoadedModuleComesFirstUnderItsLaunchersAlone(@TempDir Path home) throws IOException {
    String own = library(home.resolve("lib"), "libmpi_gnu.so.12");
    String compatible = library(home.resolve("lib-abi-mpich"), "libmpi.so.12");
    Choice pals = Choice.of("", Map.of("PALS_RANKID", "0", "CRAY_MPICH_DIR", home.toString()));
    assertThat(pals.candidates(List.of())).startsWith(own, compatible);
    assertThat(pals.whyNoneLoads()).contains("cray-mpich", "set it to none");
    Choice hydra = Choice.of("", Map.of("PMI_RANK", "0", "CRAY_MPICH_DIR", home.toString()));
    assertThat(hydra.candidates(List.of())).startsWith("libmpich.so.12");
  }

  @Test
  void rankZeroUnderPalsKnowsThatItIsNotAlone() {
    Launch launch = choice("", "PALS_RANKID=0 PALS_LOCAL_SIZE=4").launch().orElseThrow();
    assertThat(launch.conflict("MPICH", 0, 8)).isEmpty();
    assertThat(launch.conflict("MPICH", 0, 1).orElseThrow()).contains("rank 0 of at least 4");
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
