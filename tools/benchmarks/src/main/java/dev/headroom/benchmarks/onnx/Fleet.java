package dev.headroom.benchmarks.onnx;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.backend.host.Host;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.onnxruntime.OnnxSession;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The four models, and the two ways of opening them. */
final class Fleet {
  static final int SESSIONS = 4;

  private static final long WORKING_BYTES = 40 << 20;

  final Trial trial;
  final ByteSize budget;

  /** Of all four. */
  final long weightBytes;

  private final List<Path> models;

  private Fleet(Trial trial, List<Path> models) throws OrtException {
    this.trial = trial;
    this.models = models;
    long largest = 0;
    long sum = 0;
    try (Headroom unlimited = Headroom.builder().backend(Host.backend()).open()) {
      for (int i = 0; i < SESSIONS; i++) {
        try (OnnxSession session = paged(unlimited, i)) {
          largest = Math.max(largest, session.region().liveBytes());
          sum += session.region().liveBytes();
        }
      }
    }
    weightBytes = sum;
    budget = ByteSize.ofMebibytes(Math.ceilDiv(largest + WORKING_BYTES, 2 << 20) * 2);
  }

  static void measure(Trial trial, List<Path> models) {
    try {
      OrtEnvironment environment = OrtEnvironment.getEnvironment();
      environment.setTelemetry(false);
      Fleet fleet = new Fleet(trial, models);
      trial.note(
          "ONNX Runtime %s; %s of weights in a budget of %s",
          environment.getVersion(), new ByteSize(fleet.weightBytes), fleet.budget);
      switch (trial.variant()) {
        case "turns" -> Turns.measure(fleet);
        case "speed" -> Speed.measure(fleet);
        default -> Crowd.measure(fleet);
      }
    } catch (OrtException e) {
      throw new IllegalStateException(e.getMessage(), e);
    }
  }

  Path model(int index) {
    return models.get(index % models.size());
  }

  /** Its device is larger than the budget, so that the backend would let it pass that. */
  Headroom.Builder runtime() {
    return Headroom.builder()
        .backend(
            Host.backend()
                .withOptions(Map.of("memory", Long.toString(2 * SESSIONS * budget.bytes()))))
        .deviceBudget(budget)
        .spillFolder(trial.options().spillFolder());
  }

  /** Idle sessions' threads would otherwise spin while another session is timed. */
  static void configure(OrtSession.SessionOptions options) throws OrtException {
    options.addConfigEntry("session.force_spinning_stop", "1");
  }

  static OrtSession stock(Path model) throws OrtException {
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      configure(options);
      return OrtEnvironment.getEnvironment().createSession(model.toString(), options);
    }
  }

  private OnnxSession paged(Headroom headroom, int index) throws OrtException {
    String name = "model " + index;
    return OnnxSession.open(headroom.newScope(name), name, model(index), Fleet::configure);
  }

  List<OnnxSession> allPaged(Headroom headroom) throws OrtException {
    List<OnnxSession> sessions = new ArrayList<>();
    for (int i = 0; i < SESSIONS; i++) {
      sessions.add(paged(headroom, i));
    }
    return sessions;
  }
}
