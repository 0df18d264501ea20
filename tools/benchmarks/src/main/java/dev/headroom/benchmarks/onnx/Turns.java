package dev.headroom.benchmarks.onnx;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Machine;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.onnxruntime.OnnxSession;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Sessions take turns, and each output is compared with a stock session's. Then all are spilled to
 * disk, and whatever the process has still grown by is memory that the regions did not have.
 */
final class Turns {
  private static final int LONGEST = 128;
  private static final ByteSize SMALL_HOST_TIER = ByteSize.ofMebibytes(8);

  private Turns() {}

  static void measure(Fleet fleet) throws OrtException {
    long before = Machine.residentBytes();
    List<OrtSession> stock = new ArrayList<>();
    for (int i = 0; i < Fleet.SESSIONS; i++) {
      stock.add(Fleet.stock(fleet.model(i)));
    }
    long stockBytes = Machine.residentBytes() - before;
    compare(fleet, stock);
    for (OrtSession session : stock) {
      session.close();
    }
    weigh(fleet, stockBytes);
  }

  private static void compare(Fleet fleet, List<OrtSession> stock) throws OrtException {
    Random random = new Random(1);
    int runs = Fleet.SESSIONS * fleet.trial.pick(25, 2);
    int different = 0;
    try (Headroom headroom = fleet.runtime().open();
        BackendMeter meter = new BackendMeter(headroom.device())) {
      List<OnnxSession> paged = fleet.allPaged(headroom);
      for (int run = 0; run < runs; run++) {
        OnnxSession session = paged.get(run % Fleet.SESSIONS);
        try (Query query = new Query(session.inputInfo(), 1, 1 + random.nextInt(LONGEST), random)) {
          different +=
              query.ask(session).equals(query.ask(stock.get(run % Fleet.SESSIONS))) ? 0 : 1;
        }
      }
      fleet.trial.add(
          Figure.of("runs whose bits differ from the stock session's", different, Unit.COUNT)
              .atMost(0)
              .beside("runs", runs, Unit.COUNT)
              .beside(
                  "uploaded", (double) headroom.store().statistics().bytesToDevice(), Unit.BYTES)
              .beside(
                  "downloaded",
                  (double) headroom.store().statistics().bytesFromDevice(),
                  Unit.BYTES));
      fleet.trial.add(meter.peak(fleet.budget));
    }
  }

  private static void weigh(Fleet fleet, long stockBytes) throws OrtException {
    long before = Machine.residentBytes();
    try (Headroom headroom = fleet.runtime().hostBudget(SMALL_HOST_TIER).open()) {
      List<OnnxSession> paged = fleet.allPaged(headroom);
      for (OnnxSession session : paged) {
        try (Query query = new Query(session.inputInfo(), 1, LONGEST, new Random(1))) {
          var _ = query.ask(session);
        }
      }
      long inUse = Machine.residentBytes() - before;
      paged.forEach(session -> session.region().spill().join());
      headroom.pool().trim(new ByteSize(0));
      long left = Machine.residentBytes() - before;
      fleet.trial.add(
          Figure.ratio(
                  "the process's growth with all on disk, over their weights",
                  (double) left / (double) fleet.weightBytes)
              .atMost(0.1)
              .beside("on disk", (double) left, Unit.BYTES)
              .beside("with one in use", (double) inUse, Unit.BYTES)
              .beside("with stock sessions", (double) stockBytes, Unit.BYTES));
    }
  }
}
