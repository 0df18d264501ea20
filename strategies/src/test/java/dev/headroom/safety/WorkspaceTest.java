package dev.headroom.safety;

import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A library's workspace, taken inside a lease, fits wherever the leased tensors have come to lie.
 */
@GivesUp
class WorkspaceTest {
  private static final long TILE = 3_240_000;
  private static final long WORKSPACE = 10_334_208;
  private static final Pattern FOR_A_NEW_RUN = Pattern.compile("A new run .*: try (.*) or more");

  /** A product of two matrices of 2 by 2 tiles, in which 19.2 MiB are live at most. */
  private static Optional<OutOfBudgetException> refusalIn(long budget, boolean virtualMemory) {
    try (Rig rig =
        new Rig(
            Rig.runtime(budget)
                .hostBudget(ByteSize.ofMebibytes(64))
                .virtualMemory(virtualMemory))) {
      List<Tensor> tiles = Stream.generate(() -> rig.zeros(rig.scope, TILE)).limit(12).toList();
      for (int step = 0; step < 8; step++) {
        int row = step / 4;
        int column = step / 2 % 2;
        int inner = step % 2;
        Tensor sum = tiles.get(8 + 2 * row + column);
        try (Lease lease =
            rig.store
                .lease(rig.stream)
                .read(tiles.get(2 * row + inner), tiles.get(4 + 2 * inner + column))
                .update(sum)
                .acquire()) {
          lease.memory(sum);
          rig.scope.buffer(WORKSPACE, rig.stream).close();
        }
      }
      return Optional.empty();
    } catch (OutOfBudgetException e) {
      return Optional.of(e);
    }
  }

  @Test
  @EnabledOnOs(
      value = OS.LINUX,
      disabledReason = "The host backend has virtual memory only on Linux")
  void oneThatFindsNoRunBetweenLeasesEmptiesFewGranules() {
    try (Rig rig = new Rig(32 * MIB)) {
      List<Tensor> tensors =
          Stream.generate(() -> rig.zeros(rig.scope, MIB / 8)).limit(256).toList();
      tensors.forEach(rig::read);
      new Random(1).ints(1000, 0, tensors.size()).mapToObj(tensors::get).forEach(rig::read);
      List<Tensor> spread = IntStream.range(0, 12).mapToObj(i -> tensors.get(23 * i)).toList();

      try (Lease _ = rig.store.lease(rig.stream).read(spread).acquire()) {
        rig.scope.buffer(3 * MIB, rig.stream).close();
      }

      assertThat(rig.store.statistics().device().storedBytes()).isGreaterThanOrEqualTo(24 * MIB);
    }
  }

  @Test
  @EnabledOnOs(
      value = OS.LINUX,
      disabledReason = "The host backend has virtual memory only on Linux")
  void theGapsThatWereGivenUpForOneServeTensorsAgain() {
    try (Rig rig = new Rig(32 * MIB)) {
      List<Tensor> small =
          Stream.generate(() -> rig.zeros(rig.scope, MIB / 16)).limit(512).toList();
      small.forEach(rig::read);
      IntStream.range(0, 128).forEach(i -> small.get(4 * i + 1).close());
      List<Tensor> spread = IntStream.range(0, 12).mapToObj(i -> small.get(44 * i)).toList();
      try (Lease _ = rig.store.lease(rig.stream).read(spread).acquire()) {
        rig.scope.buffer(3 * MIB, rig.stream).close();
      }

      Stream.generate(() -> rig.zeros(rig.scope, MIB / 8)).limit(64).forEach(rig::read);

      assertThat(rig.store.statistics().device().storedBytes()).isGreaterThanOrEqualTo(27 * MIB);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {24, 28, 32, 36, 40})
  void itFitsWithoutVirtualMemory(int mebibytes) {
    assertThat(refusalIn((long) mebibytes * MIB, false).map(OutOfBudgetException::summary))
        .isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"14,false", "18,false", "18,true"})
  void theAdvisedBudgetWorksInANewRun(int mebibytes, boolean virtualMemory) {
    OutOfBudgetException refusal = refusalIn((long) mebibytes * MIB, virtualMemory).orElseThrow();
    Matcher advice = FOR_A_NEW_RUN.matcher(refusal.summary());
    long advised =
        advice.find()
            ? ByteSize.parse(advice.group(1)).bytes()
            : refusal.sufficientBytes().orElseThrow();

    assertThat(refusalIn(advised, virtualMemory).map(OutOfBudgetException::summary))
        .as("after: %s", refusal.summary())
        .isEmpty();
  }
}
