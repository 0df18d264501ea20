package dev.headroom.benchmarks.onnx;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.onnxruntime.OnnxSession;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleSupplier;

/**
 * Times runs of a resident session, and switches. A run includes reading its outputs. A switch ends
 * with a run of 16 tokens, and stock sessions are read from the page cache.
 */
final class Speed {
  private static final int SHORT = 16;
  private static final List<Integer> LENGTHS = List.of(SHORT, 128, 512);
  private static final int TOKENS_A_SAMPLE = 512;

  private interface Work {
    void run(int turn) throws OrtException;
  }

  private Speed() {}

  static void measure(Fleet fleet) throws OrtException {
    try (Headroom headroom = fleet.runtime().open()) {
      List<OnnxSession> paged = fleet.allPaged(headroom);
      switching(fleet, paged);
      try (OrtSession stock = Fleet.stock(fleet.model(0))) {
        for (int length : LENGTHS) {
          resident(fleet, stock, paged.getFirst(), length);
        }
      }
    }
  }

  private static void resident(Fleet fleet, OrtSession stock, OnnxSession paged, int length)
      throws OrtException {
    int runs = fleet.trial.count(TOKENS_A_SAMPLE / length);
    try (Query query = new Query(paged.inputInfo(), 1, length, new Random(1))) {
      Interleaved times =
          fleet.trial.interleave(
              10,
              60,
              List.of(timed(runs, _ -> query.ask(paged)), timed(runs, _ -> query.ask(stock))));
      fleet.trial.add(
          Figure.ratio(
                  "a resident run of length %d, over the stock run".formatted(length),
                  times.ratio(0, 1))
              .atMost(1.05)
              .beside("in a region", times.seconds(0) / runs, Unit.SECONDS)
              .beside("stock", times.seconds(1) / runs, Unit.SECONDS));
    }
  }

  private static void switching(Fleet fleet, List<OnnxSession> paged) throws OrtException {
    List<Query> queries = new ArrayList<>();
    List<Path> published = new ArrayList<>();
    List<Path> optimised = new ArrayList<>();
    try (Scratch scratch = new Scratch()) {
      for (int i = 0; i < Fleet.SESSIONS; i++) {
        queries.add(new Query(paged.get(i).inputInfo(), 1, SHORT, new Random(i)));
        published.add(fleet.model(i));
        optimised.add(optimise(fleet.model(i), scratch.resolve(i + ".ort")));
      }
      Interleaved times =
          fleet.trial.interleave(
              2,
              9,
              List.of(
                  timed(Fleet.SESSIONS, turn -> queries.get(turn).ask(paged.get(turn))),
                  reloading(published, queries),
                  reloading(optimised, queries)));
      fleet.trial.add(
          Figure.ratio("closing one and creating another, over a switch", times.ratio(1, 0))
              .atLeast(2)
              .beside("switch", times.seconds(0) / Fleet.SESSIONS, Unit.SECONDS)
              .beside("stock", times.seconds(1) / Fleet.SESSIONS, Unit.SECONDS)
              .beside(
                  "stock, from a file optimised beforehand",
                  times.seconds(2) / Fleet.SESSIONS,
                  Unit.SECONDS));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      queries.forEach(Query::close);
    }
  }

  private static DoubleSupplier reloading(List<Path> files, List<Query> queries) {
    return timed(
        Fleet.SESSIONS,
        turn -> {
          try (OrtSession session = Fleet.stock(files.get(turn))) {
            var _ = queries.get(turn).ask(session);
          }
        });
  }

  private static Path optimise(Path model, Path target) throws OrtException {
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR);
      options.setOptimizedModelFilePath(target.toString());
      OrtEnvironment.getEnvironment().createSession(model.toString(), options).close();
    }
    return target;
  }

  private static DoubleSupplier timed(int turns, Work work) {
    return Interleaved.timed(
        () -> {
          try {
            for (int turn = 0; turn < turns; turn++) {
              work.run(turn);
            }
          } catch (OrtException e) {
            throw new IllegalStateException(e.getMessage(), e);
          }
        });
  }
}
