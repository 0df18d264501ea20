package com.example.onnx;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.onnxruntime.OnnxSession;
import dev.headroom.onnxruntime.Outputs;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Three sessions of a BERT-style encoder take turns in a budget that holds one. */
public final class Main {
  private static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();

  private Main() {}

  public static void main(String[] arguments) throws OrtException {
    ENVIRONMENT.setTelemetry(false);
    Path model = Path.of(arguments[0]);
    Map<String, OnnxTensor> sentence = tokens(1, 12);
    Map<String, OnnxTensor> book = tokens(2, 512);
    FloatBuffer expected;
    try (OrtSession stock = ENVIRONMENT.createSession(model.toString());
        OrtSession.Result result = stock.run(sentence)) {
      expected = ((OnnxTensor) result.get(0)).getFloatBuffer();
    }

    try (Headroom headroom = Headroom.builder().deviceBudget(ByteSize.parse("100MiB")).open()) {
      List<OnnxSession> sessions = new ArrayList<>();
      for (String tenant : List.of("search", "support", "billing")) {
        sessions.add(OnnxSession.open(headroom.newScope(tenant), "encoder", model));
      }
      try (Outputs _ = sessions.getFirst().run(book)) {
        IO.println("The long input fitted.");
      } catch (OutOfBudgetException e) {
        IO.println(e.summary());
      }
      for (int turn = 0; turn < 2 * sessions.size(); turn++) {
        try (Outputs outputs = sessions.get(turn % sessions.size()).run(sentence)) {
          if (!outputs.get(0).getFloatBuffer().equals(expected)) {
            throw new IllegalStateException("Turn " + turn + " differs from the stock session");
          }
        }
      }
      long weights = sessions.stream().mapToLong(session -> session.region().liveBytes()).sum();
      long peak = headroom.store().statistics().device().peakReservedBytes();
      IO.println(
          "Ran %s of models correctly in %s.".formatted(new ByteSize(weights), new ByteSize(peak)));
    } finally {
      OnnxValue.close(sentence);
      OnnxValue.close(book);
    }
  }

  /** Stands for your tokenizer. */
  private static Map<String, OnnxTensor> tokens(int rows, int length) throws OrtException {
    long[][] ids = new long[rows][length];
    long[][] mask = new long[rows][length];
    for (int row = 0; row < rows; row++) {
      Arrays.setAll(ids[row], position -> 2000L + position);
      Arrays.fill(mask[row], 1);
    }
    return Map.of(
        "input_ids", OnnxTensor.createTensor(ENVIRONMENT, ids),
        "attention_mask", OnnxTensor.createTensor(ENVIRONMENT, mask),
        "token_type_ids", OnnxTensor.createTensor(ENVIRONMENT, new long[rows][length]));
  }
}
