package dev.headroom.backend.opencl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.api.Backend;
import dev.headroom.conformance.Check;
import dev.headroom.conformance.Conformance;
import dev.headroom.conformance.Level;
import dev.headroom.conformance.Result;
import java.util.stream.Stream;
import org.jocl.CL;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

class OpenClConformanceTest {
  @TestFactory
  Stream<DynamicTest> conformsWithJoclExceptionsOff() {
    return checks(Boolean.getBoolean("headroom.large") ? Level.FULL : Level.QUICK, false);
  }

  @TestFactory
  Stream<DynamicTest> conformsWithJoclExceptionsOn() {
    return checks(Level.QUICK, true);
  }

  @Test
  void ciHasASecondDeviceSoThatStagedCopiesAreNotSkipped() {
    assumeTrue(Boolean.parseBoolean(System.getenv("CI")), "outside CI there may be only one");
    assertThat(Drivers.requireOpenCl().availability().devices()).hasSizeGreaterThan(1);
  }

  private static Stream<DynamicTest> checks(Level level, boolean exceptions) {
    Backend backend = Drivers.requireOpenCl();
    return DynamicTest.stream(
        Conformance.checks(level).stream(),
        Check::name,
        check -> {
          CL.setExceptionsEnabled(exceptions);
          Result result = check.run(backend, 0);
          CL.setExceptionsEnabled(false);
          assumeTrue(result.status() != Result.Status.SKIPPED, result.detail());
          assertThat(result.status()).as(result.toString()).isEqualTo(Result.Status.PASSED);
        });
  }
}
