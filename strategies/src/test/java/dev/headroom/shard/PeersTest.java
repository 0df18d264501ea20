package dev.headroom.shard;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PeersTest {
  private static Optional<Peers> in(String variables) {
    return Peers.in(
        Stream.of(variables.split(" ", -1))
            .map(pair -> pair.split("=", -1))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1])));
  }

  @ParameterizedTest
  @CsvSource({
    "RANK=0 WORLD_SIZE=2, 0",
    "FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2, 0",
    "MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=2, 0",
    "JSM_NAMESPACE_RANK=3 JSM_NAMESPACE_SIZE=4, 3",
    "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2, 0",
    "PMI_RANK=0 PMI_SIZE=2, 0",
    "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2, 0",
    "NEWRUN_RANK=1 NEWRUN_NPROCS=2, 1",
    "NEWRUN_RANKID=1, 1",
    "PMIX_RANK=1, 1",
    "ALPS_APP_PE=1, 1",
    "PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=4, 0",
    "HOROVOD_RANK=5 HOROVOD_SIZE=8 HOROVOD_LOCAL_RANK=1 HOROVOD_LOCAL_SIZE=4, 5"
  })
  void oneOfSeveralIsKnownByTheFormOfItsVariables(String variables, int rank) {
    Peers peers = in(variables).orElseThrow();
    assertThat(peers.rank()).isEqualTo(rank);
    assertThat(variables.split(" ", -1)).contains(peers.evidence().split(", ", -1));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "RANK=0 WORLD_SIZE=1 LOCAL_RANK=0",
        "RANK=8 SIZE=1024",
        "LORA_RANK=16 LORA_BATCH_SIZE=32",
        "FRANK=1 FSIZE=2",
        "PMI_RANK= PMI_SIZE=2",
        "WORLD_SIZE=8",
        "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_NPROCS=8 SLURM_ARRAY_TASK_ID=3",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 PALS_RANKID=0"
      })
  void singleRunsAndOtherRanksAreNoSign(String variables) {
    assertThat(in(variables)).isEmpty();
  }
}
