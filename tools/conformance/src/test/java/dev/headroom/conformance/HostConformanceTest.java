package dev.headroom.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;
import dev.headroom.backend.host.Host;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

class HostConformanceTest {
  private final Backend backend = Host.backend().withOptions(Map.of("devices", "2"));

  private Stream<DynamicTest> tests(Stream<Check> checks) {
    return checks.map(
        check ->
            DynamicTest.dynamicTest(
                check.name(),
                () -> {
                  Result result = check.run(backend, 0);
                  assumeTrue(result.status() != Result.Status.SKIPPED, result.detail());
                  assertThat(result).hasToString("PASSED " + check.name());
                }));
  }

  @TestFactory
  Stream<DynamicTest> hostPassesTheQuickChecks() {
    return tests(Conformance.checks(Level.QUICK).stream());
  }

  @TestFactory
  @EnabledIfSystemProperty(
      named = "headroom.large",
      matches = "true",
      disabledReason = "it takes 8 GiB of memory; run it with -Dheadroom.large=true")
  Stream<DynamicTest> hostPassesTheLargeChecks() {
    return tests(
        Conformance.checks(Level.FULL).stream().skip(Conformance.checks(Level.QUICK).size()));
  }

  @Test
  void adoptedExecutorsKeepTheContractsOfStreams() {
    List<Check> ordering =
        Conformance.checks(Level.QUICK).stream()
            .filter(check -> check.name().matches("(stream|event|device): .*"))
            .toList();
    try (ExecutorService pool = Executors.newFixedThreadPool(3)) {
      Backend adopting =
          Planted.in(backend, "Device.newStream", call -> Host.adopt((Device) call.target(), pool));
      assertThat(Conformance.run(adopting, 0, ordering))
          .isNotEmpty()
          .allMatch(result -> result.status() == Result.Status.PASSED);
    }
  }

  @Test
  void runLeavesNoDeviceOpen() {
    List<Device> opened = new CopyOnWriteArrayList<>();
    Planted.Bug notes =
        call -> {
          Device device = (Device) call.proceed();
          opened.add(device);
          return device;
        };
    Conformance.run(
        Planted.in(backend, "Backend.open", notes),
        0,
        Conformance.checks(Level.QUICK).subList(0, 3));
    assertThat(opened)
        .isNotEmpty()
        .allSatisfy(
            device ->
                assertThatThrownBy(device::newEvent).isInstanceOf(IllegalStateException.class));
  }

  @Test
  void smallDeviceSkipsLargeSizesAndSaysWhy() {
    Backend small = backend.withOptions(Map.of("memory", "64MiB"));
    List<Check> large =
        Conformance.checks(Level.FULL).stream()
            .filter(check -> check.name().matches("large: .* past . GiB"))
            .toList();
    assertThat(Conformance.run(small, 0, large))
        .isNotEmpty()
        .allSatisfy(
            result -> {
              assertThat(result.status()).isEqualTo(Result.Status.SKIPPED);
              assertThat(result.detail()).endsWith("the device has 64 MiB free");
            });
  }

  @Test
  void missingDeviceIsAnErrorAndNotAListOfFailures() {
    assertThatThrownBy(() -> Conformance.run(backend, 2, Level.QUICK))
        .isInstanceOf(BackendUnavailableException.class);
  }

  @Test
  void checksHaveDistinctNames() {
    assertThat(Conformance.checks(Level.FULL)).extracting(Check::name).doesNotHaveDuplicates();
  }
}
