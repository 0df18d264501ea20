package dev.headroom.it.osgi.onnx;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import dev.headroom.Scope;
import dev.headroom.onnxruntime.OnnxSession;
import dev.headroom.onnxruntime.Outputs;
import java.nio.file.Path;
import java.util.Map;

/** A bundle that runs a session in a region. */
public final class Negation {
  private Negation() {}

  public static float[] run(Scope scope, Path model, float[] values) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    try (OnnxSession session = OnnxSession.open(scope, "negation", model);
        OnnxTensor input = OnnxTensor.createTensor(environment, values);
        Outputs outputs = session.run(Map.of("x", input))) {
      return (float[]) outputs.get("y").getValue();
    }
  }
}
