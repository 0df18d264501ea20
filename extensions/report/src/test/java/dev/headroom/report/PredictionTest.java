package dev.headroom.report;

import static dev.headroom.report.Logs.TENSOR_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.LogEvent;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class PredictionTest {
  private static final long PLENTY = 64 << 20;
  private static final Shape SHAPE = Shape.of(TENSOR_BYTES);

  @TempDir Path folder;

  @Test
  void followsTilesBuffersCopiesAndHostLeases() {
    for (long logged : List.of(12L * TENSOR_BYTES, PLENTY)) {
      assertThat(check(PredictionTest::mixed, logged, 16, 32, 48))
          .allMatch(prediction -> prediction.replayedShare() == 1);
    }
  }

  @Test
  void holdsWhereAThirdOfTheWeightsAreDuplicates() {
    for (long logged : List.of(12L * TENSOR_BYTES, PLENTY)) {
      check(headroom -> mixed(headroom, 32), logged, 16, 32, 48);
    }
  }

  private static void mixed(Headroom headroom) {
    mixed(headroom, 48);
  }

  private static void mixed(Headroom headroom, int distinctWeights) {
    Store store = headroom.store();
    Scope scope = headroom.newScope("model");
    DeviceStream stream = headroom.device().newStream();
    Tensor table = scope.tensor("table", ElementType.UINT8, Shape.of(16, TENSOR_BYTES));
    List<Tensor> weights = new ArrayList<>();
    List<Tensor> states = new ArrayList<>();
    for (int i = 0; i < 48; i++) {
      byte[] contents = new byte[TENSOR_BYTES];
      new Random(i % distinctWeights).nextBytes(contents);
      weights.add(scope.tensor("w" + i, ElementType.UINT8, SHAPE));
      store.copyIn(Source.of(contents), weights.getLast()).join();
      states.add(scope.tensor("s" + i, ElementType.UINT8, SHAPE));
    }
    store.setKeepResident(states.getLast(), true);
    for (int step = 0; step < 8; step++) {
      try (Buffer _ = scope.buffer(4 * TENSOR_BYTES, stream)) {
        for (int i = 0; i < weights.size(); i++) {
          store
              .lease(stream)
              .read(weights.get(i), table.rows(i % 16, 1))
              .update(states.get(i))
              .acquire()
              .close();
        }
      }
      store.leaseOnHost().update(states.subList(0, 8)).acquire().close();
      store.copyOut(states.getLast(), Sink.of(new byte[TENSOR_BYTES])).join();
    }
  }

  @Test
  void aRunWithBlocksGetsNoPredictionAndABoundThatHolds() {
    Path log = folder.resolve("blocks.hrlog");
    try (Headroom headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(new ByteSize(PLENTY))
            .eventLog(log)
            .open()) {
      Tensor matrix =
          headroom.newScope("blocks").tensor("matrix", ElementType.UINT8, Shape.of(64, 64));
      headroom.store().copyIn(Source.of(new byte[64 * 64]), matrix).join();
      headroom
          .store()
          .lease(headroom.device().newStream())
          .read(matrix.block(new long[] {0, 0}, new long[] {8, 8}))
          .acquire()
          .close();
    }
    Report report = Report.of(log);

    assertThat(report.predictions()).isEmpty();
    assertThat(report.warnings()).anyMatch(warning -> warning.contains("leased blocks"));
    assertThat(report.uploadBound().orElseThrow().leastBytesToDevice()).isZero();
  }

  @Test
  void whatIsOnlyWrittenIsDownloadedToo() {
    Consumer<Headroom> program =
        headroom -> {
          Store store = headroom.store();
          Scope scope = headroom.newScope("results");
          DeviceStream stream = headroom.device().newStream();
          for (int i = 0; i < 48; i++) {
            Tensor result = scope.tensor("r" + i, ElementType.UINT8, SHAPE);
            try (Lease lease = store.lease(stream).write(result).acquire()) {
              stream
                  .device()
                  .transfer()
                  .fill(stream, lease.memory(result), 0, TENSOR_BYTES, (byte) 1);
            }
          }
          store.tensors().forEach(result -> store.lease(stream).read(result).acquire().close());
        };

    assertThat(check(program, PLENTY, 16).getFirst().bytesFromDevice())
        .isGreaterThanOrEqualTo(32L * TENSOR_BYTES);
  }

  @Test
  void duplicatesMoveOnceAndComeWithAWarning() {
    Consumer<Headroom> program =
        headroom -> {
          Scope scope = headroom.newScope("copies");
          DeviceStream stream = headroom.device().newStream();
          for (int i = 0; i < 12; i++) {
            byte[] contents = new byte[TENSOR_BYTES];
            new Random(i % 3).nextBytes(contents);
            Tensor copy = scope.tensor("w" + i, ElementType.UINT8, SHAPE);
            headroom.store().copyIn(Source.of(contents), copy).join();
            headroom.store().lease(stream).read(copy).acquire().close();
          }
        };

    assertThat(check(program, PLENTY, 4).getFirst().bytesToDevice()).isEqualTo(3 * TENSOR_BYTES);
    assertThat(Report.of(folder.resolve("log")).warnings())
        .singleElement()
        .asString()
        .contains("75% of the leased bytes were duplicates");
  }

  @Test
  void extrapolatesFromTheStartOfALongLog() {
    Consumer<Headroom> program =
        headroom -> {
          Store store = headroom.store();
          Scope scope = headroom.newScope("model");
          DeviceStream stream = headroom.device().newStream();
          List<Tensor> tensors =
              LongStream.range(0, 40)
                  .mapToObj(i -> scope.tensor("t" + i, ElementType.UINT8, SHAPE))
                  .toList();
          for (int step = 0; step < 300; step++) {
            headroom.diagnostics().mark("step");
            for (Tensor tensor : tensors) {
              store.lease(stream).update(tensor).acquire().close();
              // Cheap requests, which use up the work that a replay may take.
              for (int again = 0; again < 20; again++) {
                store.setPriority(tensor, 0);
                store.prefetch(List.of(tensor));
              }
            }
          }
        };
    assertThat(check(program, PLENTY, 20)).allMatch(prediction -> prediction.replayedShare() < 0.5);
  }

  @Test
  void aBudgetThatTheProgramWouldFailInIsTooSmall() {
    Path log = folder.resolve("log");
    Logs.run(log, PLENTY, PredictionTest::mixed);

    assertThat(predict(log, 0, 6, 8)).map(Prediction::fits).containsExactly(false, false, true);
  }

  @Test
  void theDefaultBudgetsReachOneThatHoldsEverything() {
    Path log = folder.resolve("log");
    Logs.run(log, 8 * TENSOR_BYTES, Logs.sweep(64, 3));

    Report report = Report.of(log);

    assertThat(report.predictions())
        .map(Prediction::budgetBytes)
        .isSorted()
        .contains(8L * TENSOR_BYTES, 16L * TENSOR_BYTES);
    assertThat(report.predictions().getLast().bytesFromDevice()).isZero();
    assertThat(report.explanation().getLast())
        .startsWith("Predicted: with 256 KiB")
        .contains("nothing");
  }

  @Test
  void terabytesArePredictedWithoutTheirMemory() {
    long bytes = 1L << 30;
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              for (long id = 10; id < 18; id++) {
                events.write(
                    new LogEvent.TensorCreated(
                        0, id, Logs.SCOPE, "t" + id, "", bytes, false, "none"));
              }
              for (long lease = 100; lease < 2100; lease++) {
                LogEvent.Range range = new LogEvent.Range(10 + lease % 8, 0, bytes);
                events.write(
                    new LogEvent.Leased(
                        0,
                        lease,
                        Logs.STREAM,
                        List.of(new LogEvent.Use(range, LogEvent.Access.UPDATE, false))));
                events.write(new LogEvent.Released(0, lease));
              }
            });

    Prediction half =
        Report.builder(log)
            .predictFor(List.of(new ByteSize(4 * bytes)))
            .read()
            .predictions()
            .getFirst();

    // LRU misses every time in a sweep.
    assertThat(half.bytesToDevice()).isCloseTo(2000 * bytes, withinPercentage(1));
  }

  @Test
  void aRequestPastTheReplayedPartCanMakeABudgetTooSmall() {
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              for (long id : List.of(2L, 8L)) {
                long bytes = id * TENSOR_BYTES;
                LogEvent.Range range = new LogEvent.Range(id, 0, bytes);
                events.write(
                    new LogEvent.TensorCreated(
                        0, id, Logs.SCOPE, "t" + id, "", bytes, false, "none"));
                events.write(
                    new LogEvent.Leased(
                        0,
                        100 + id,
                        Logs.STREAM,
                        List.of(new LogEvent.Use(range, LogEvent.Access.UPDATE, false))));
                events.write(new LogEvent.Released(0, 100 + id));
                events.write(new LogEvent.Dropped(0, 1));
              }
            });

    assertThat(predict(log, 4, 8)).map(Prediction::fits).containsExactly(false, true);
  }

  @Test
  void aLogThatDoesNotReplayStillGivesAReport() {
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              events.write(
                  new LogEvent.TensorCreated(0, 5, Logs.SCOPE, "t", "", 64, false, "none"));
              LogEvent.Range beyond = new LogEvent.Range(5, 60, 8);
              events.write(
                  new LogEvent.Leased(
                      0,
                      6,
                      Logs.STREAM,
                      List.of(new LogEvent.Use(beyond, LogEvent.Access.READ, false))));
            });

    Report report = Report.builder(log).predictFor(List.of(new ByteSize(PLENTY))).read();

    assertThat(report.predictions()).isEmpty();
    assertThat(report.warnings()).singleElement().asString().contains("does not replay");
  }

  @Test
  void aLeaseIdThatIsStillOpenEndsTheReplayCleanly() {
    LogEvent.Use use = new LogEvent.Use(new LogEvent.Range(3, 0, 8), LogEvent.Access.READ, true);
    Path log =
        Logs.write(
            folder.resolve("log"),
            events -> {
              events.write(new LogEvent.TensorCreated(1, 3, Logs.SCOPE, "t", "uint8", 8, true, ""));
              events.write(new LogEvent.Leased(2, 4, Logs.STREAM, List.of(use)));
              events.write(new LogEvent.Leased(3, 4, Logs.STREAM, List.of(use)));
            });

    Report report = Report.builder(log).predictFor(List.of(new ByteSize(PLENTY))).read();

    assertThat(report.warnings()).anyMatch(text -> text.contains("two open leases have one id"));
  }

  /** Compares predictions with real runs, at budgets of so many tensors. */
  private List<Prediction> check(Consumer<Headroom> program, long loggedBudget, long... tensors) {
    Path log = folder.resolve("log");
    Logs.run(log, loggedBudget, program);
    List<Prediction> predictions = predict(log, tensors);
    for (Prediction prediction : predictions) {
      StoreStatistics real = Logs.run(folder.resolve("real"), prediction.budgetBytes(), program);
      assertThat(prediction.bytesToDevice())
          .isPositive()
          .isCloseTo(real.bytesToDevice(), withinPercentage(10));
      assertThat(prediction.bytesFromDevice())
          .isCloseTo(real.bytesFromDevice(), withinPercentage(10));
    }
    return predictions;
  }

  private static List<Prediction> predict(Path log, long... tensors) {
    List<ByteSize> budgets =
        LongStream.of(tensors).mapToObj(count -> new ByteSize(count * TENSOR_BYTES)).toList();
    Report report = Report.builder(log).predictFor(budgets).read();
    assertThat(report.predictions()).as("%s", report.warnings()).hasSameSizeAs(budgets);
    return report.predictions();
  }
}
