package dev.headroom.it.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.backend.cuda.Cuda;
import dev.headroom.conformance.Check;
import dev.headroom.conformance.Conformance;
import dev.headroom.conformance.Level;
import dev.headroom.conformance.Result;
import java.util.ArrayList;
import java.util.List;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The fixture holds both contexts open, so whatever a check leaks stays visible. */
@Tag("long")
class CudaConformanceTest extends StandInFixture {
  private static final List<Check> QUICK = Conformance.checks(Level.QUICK);

  /** Shortens the fills that delay a stream, which the stand-in needs no time to reorder. */
  private static final long SMALL_CARD_BYTES = 32 * MIB;

  @ParameterizedTest
  @CsvSource({"0,false", "0,true", "1,false", "1,true"})
  void passesTheQuickChecks(int index, boolean exceptions) {
    JCudaDriver.setExceptionsEnabled(exceptions);
    driver.set(StandInDriver.Setting.TOTAL_BYTES, SMALL_CARD_BYTES);
    assertThat(unpassed(QUICK, index)).isEmpty();
  }

  @Test
  void theKitNoticesADriverThatRoundsMoreThanIsAssumed() {
    driver.set(StandInDriver.Setting.PAGE_BYTES, 4 * MIB);
    List<Check> checks =
        QUICK.stream().filter(check -> check.name().startsWith("allocator")).toList();
    assertThat(unpassed(checks, 0))
        .singleElement()
        .asString()
        .startsWith("FAILED allocator: the driver takes no more than is counted");
  }

  @Test
  void passesWithoutPeerAccessOrVirtualMemory() {
    driver.set(StandInDriver.Setting.TOTAL_BYTES, SMALL_CARD_BYTES);
    driver.set(StandInDriver.Setting.PEER_ACCESS, 0);
    driver.set(StandInDriver.Setting.VIRTUAL_MEMORY, 0);
    assertThat(unpassed(QUICK, 0))
        .allMatch(result -> result.status() == Result.Status.SKIPPED)
        .noneMatch(result -> result.name().startsWith("staged copy"));
  }

  @Test
  @EnabledIfSystemProperty(
      named = "headroom.large",
      matches = "true",
      disabledReason = "it takes 8 GiB of memory; run it with -Dheadroom.large=true")
  void passesTheLargeChecks() {
    List<Check> all = Conformance.checks(Level.FULL);
    assertThat(unpassed(all.subList(QUICK.size(), all.size()), 0)).isEmpty();
  }

  private List<Result> unpassed(List<Check> checks, int index) {
    List<Result> results = new ArrayList<>();
    long handles = driver.liveHandles();
    for (Check check : checks) {
      Result result = check.run(Cuda.backend(), index);
      assertThat(driver.takeViolations()).as(check.name()).isEmpty();
      assertThat(driver.liveHandles()).as(check.name()).isEqualTo(handles);
      if (result.status() != Result.Status.PASSED) {
        results.add(result);
      }
    }
    return results;
  }
}
