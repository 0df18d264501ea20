package dev.headroom;

import static dev.headroom.Workloads.KIB;
import static dev.headroom.Workloads.MIB;
import static dev.headroom.Workloads.runtime;
import static dev.headroom.Workloads.tensor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakReport;
import dev.headroom.telemetry.LeakReport.Occasion;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
class LeakTest {
  @AutoClose private final CapturedLog log = new CapturedLog();
  private final BlockingQueue<LeakReport> reports = new LinkedBlockingQueue<>();

  /** Keeps buffers reachable. */
  private final List<Buffer> held = new ArrayList<>();

  private Headroom open(AllocationStacks stacks) {
    Headroom headroom = runtime(64 * MIB).allocationStacks(stacks).open();
    headroom.diagnostics().addLeakListener(reports::add);
    return headroom;
  }

  private static Buffer backward(Scope scope, int step, DeviceStream stream) {
    tensor(scope, "gradient." + step, MIB);
    return scope.buffer(4 * KIB, stream);
  }

  @Test
  void closingReportsGradientsThatPiledUpAndWhoMadeThem() {
    try (Headroom headroom = open(AllocationStacks.SAMPLED)) {
      Scope scope = headroom.newScope("training");
      DeviceStream stream = headroom.device().newStream();

      for (int step = 0; step < 5; step++) {
        tensor(scope, "tidy", MIB).close();
        held.add(backward(scope, step, stream));
      }
      assertThat(headroom.diagnostics().held().holdings()).hasSize(10);
      scope.close();
    }
    LeakReport report = reports.remove();
    assertThat(reports).isEmpty();
    assertThat(report.occasion()).isEqualTo(Occasion.SCOPE_CLOSED);
    assertThat(report.byteSize()).isEqualTo(5 * (MIB + 4 * KIB));
    assertThat(report.holdings())
        .extracting(one -> one.stack().get(one.tensor().isPresent() ? 1 : 0).getMethodName())
        .containsOnly("backward");
    assertThat(report.toString())
        .contains(
            "5 MiB in 5 tensors ('gradient.0', ",
            "20 KiB in 5 buffers of scope 'training', made by thread",
            "LeakTest.backward");
    assertThat(log.at(Level.FINE)).contains(report.toString());
    assertThat(log.at(Level.WARNING)).isEmpty();
  }

  @Test
  void closingTheRuntimeMakesOneReportAndWarnsALeakHunter() {

    try (Headroom headroom = open(AllocationStacks.ALL)) {
      DeviceStream stream = headroom.device().newStream();
      Scope one = headroom.newScope("one");
      one.buffer(KIB, stream).close();
      held.add(one.buffer(KIB, stream));
      held.add(headroom.newScope("two").unifiedBuffer(KIB, stream));
      held.add(headroom.newScope("three").share(held.getFirst()));
      headroom.newScope("tidy").close();
    }

    LeakReport report = reports.remove();
    assertThat(reports).isEmpty();
    assertThat(report.occasion()).isEqualTo(Occasion.RUNTIME_CLOSED);
    assertThat(report.holdings())
        .extracting(Holding::scope)
        .containsExactlyInAnyOrder("one", "two", "three");
    assertThat(report.holdings()).allMatch(one -> !one.stack().isEmpty());
    assertThat(log.at(Level.WARNING)).containsExactly(report.toString());
  }

  @Test
  void closeThatIsRefusedReportsNothingAndAFailingListenerStopsNothing() {
    try (Headroom headroom = open(AllocationStacks.NONE)) {
      headroom
          .diagnostics()
          .addLeakListener(
              _ -> {
                throw new IllegalStateException("listener");
              });
      Scope scope = headroom.newScope("s");
      try (var _ = headroom.store().leaseOnHost().read(tensor(scope, "x", KIB)).acquire()) {
        assertThatThrownBy(scope::close).isInstanceOf(IllegalStateException.class);
        assertThat(reports).isEmpty();
      }
      scope.close();
      assertThat(reports.remove().toString()).contains("'x'", "no stack kept");
      assertThat(log.at(Level.WARNING)).containsExactly("A leak listener failed");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"SAMPLED", "ALL"})
  void unreachableBufferIsReportedButNotFreed(AllocationStacks stacks) throws InterruptedException {
    try (Headroom headroom = open(stacks)) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      Buffer kept = scope.buffer(KIB, stream);
      backward(scope, 0, stream);
      scope.buffer(2 * KIB, stream).close();
      LeakReport report = null;
      while (report == null) {
        System.gc();
        report = reports.poll(100, TimeUnit.MILLISECONDS);
      }
      assertThat(report.occasion()).isEqualTo(Occasion.UNREACHABLE);
      assertThat(report.holdings()).extracting(Holding::byteSize).containsExactly(4 * KIB);
      assertThat(log.at(Level.WARNING))
          .singleElement()
          .asString()
          .contains("unreachable", "LeakTest.backward");
      assertThat(scope.statistics().liveBytes()).isEqualTo(5 * KIB);
      kept.close();
    }
  }

  private LeakReport awaitCollection() throws InterruptedException {
    System.gc();
    return reports.poll(100, TimeUnit.MILLISECONDS);
  }

  @Test
  void singleBufferDroppedOnTheFastPathIsReportedByDefault() throws InterruptedException {
    try (Headroom headroom = open(AllocationStacks.SAMPLED)) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      scope.buffer(KIB, stream).close();
      scope.buffer(KIB, stream);
      LeakReport report = null;
      for (int i = 0; report == null && i < 100; i++) {
        report = awaitCollection();
      }
      assertThat(report).asString().contains("1 KiB became unreachable", "singleBufferDropped");
    }
  }

  @Test
  void leakBelowTheOldPeakOfABusyProgramIsSampled() throws InterruptedException {
    try (Headroom headroom = open(AllocationStacks.SAMPLED)) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      scope.buffer(512 * KIB, stream).close();
      LeakReport report = null;
      for (int step = 0; report == null && step < 100; step++) {
        for (int i = 0; i < 5000; i++) {
          scope.buffer(2 * KIB, stream).close();
        }
        report = awaitCollection();
        scope.buffer(KIB, stream);
      }
      assertThat(report).asString().contains("became unreachable", "leakBelowTheOldPeak");
    }
  }

  @Test
  void burstOfBuffersIsSampledAndNotFollowedInFull() {
    try (Headroom headroom = open(AllocationStacks.SAMPLED)) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      long start = System.nanoTime();
      for (int i = 0; i < 20_000; i++) {
        held.add(scope.buffer(KIB, stream));
      }
      long allowed = 2 * (256 + (System.nanoTime() - start) / 2_000_000 + 1);
      assertThat(
              headroom.diagnostics().held().holdings().stream()
                  .filter(one -> one.thread().isPresent())
                  .count())
          .isBetween(512L, allowed);
    }
  }

  @Test
  void closingLetsListenersAndAttachedResourcesWaitForOtherUsersOfTheRuntime() {
    Headroom headroom = open(AllocationStacks.NONE);
    List<LeakReport> seen = new ArrayList<>();
    Runnable askElsewhere =
        () ->
            seen.add(
                CompletableFuture.supplyAsync(
                        headroom.diagnostics()::held, Thread.ofVirtual()::start)
                    .orTimeout(20, TimeUnit.SECONDS)
                    .join());
    Scope scope = headroom.newScope("s");
    tensor(scope, "left", KIB);
    scope.attach(askElsewhere::run);
    headroom.diagnostics().addLeakListener(_ -> askElsewhere.run());
    headroom.close();
    assertThat(seen).hasSize(2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"same tensor", "other tensor", "buffer"})
  void waitingForALeaseThatAFinishedThreadLeftOpenIsWarnedOfOnce(String wanted) throws Exception {
    try (Headroom headroom = runtime(MIB).open()) {
      Scope scope = headroom.newScope("s");
      DeviceStream stream = headroom.device().newStream();
      Tensor x = tensor(scope, "x", MIB);
      Tensor next = wanted.equals("same tensor") ? x : tensor(scope, "y", MIB);
      FutureTask<Lease> forgotten =
          new FutureTask<>(headroom.store().lease(stream).write(x)::acquire);
      Thread.ofPlatform().name("careless").start(forgotten).join();
      FutureTask<AutoCloseable> waiter =
          new FutureTask<>(
              () ->
                  wanted.equals("buffer")
                      ? scope.buffer(MIB, stream)
                      : headroom.store().lease(stream).read(next).acquire());
      Thread.ofPlatform().name("patient").start(waiter);
      for (int i = 0; i < 600 && log.at(Level.WARNING).isEmpty(); i++) {
        Thread.sleep(50);
      }
      Thread.sleep(100);
      forgotten.get().close();
      waiter.get().close();
      assertThat(log.at(Level.WARNING))
          .singleElement()
          .asString()
          .contains("'patient' has waited", "'careless' has ended without closing a lease on 'x'");
    }
  }
}
