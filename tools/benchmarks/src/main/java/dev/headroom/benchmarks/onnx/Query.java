package dev.headroom.benchmarks.onnx;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.onnxruntime.OnnxSession;
import dev.headroom.onnxruntime.Outputs;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Random inputs for a model of tokens or of floats, and its outputs' bytes as a caller gets them.
 */
final class Query implements AutoCloseable {
  private static final int FEWEST_TOKEN_IDS = 1000;

  private final Map<String, OnnxTensor> inputs = new HashMap<>();

  /** An open first dimension is the batch, and any other the length. */
  Query(Map<String, NodeInfo> wanted, int batch, int length, Random random) throws OrtException {
    for (NodeInfo input : wanted.values()) {
      if (!(input.getInfo() instanceof TensorInfo info)
          || (info.type != OnnxJavaType.INT64 && info.type != OnnxJavaType.FLOAT)) {
        throw new CannotRunException("it makes only int64 and float inputs, not " + input);
      }
      long[] shape = info.getShape();
      Arrays.setAll(shape, axis -> shape[axis] >= 0 ? shape[axis] : axis == 0 ? batch : length);
      inputs.put(input.getName(), tensor(input.getName(), info.type, shape, random));
    }
  }

  private static OnnxTensor tensor(String name, OnnxJavaType type, long[] shape, Random random)
      throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    int count = Math.toIntExact(Arrays.stream(shape).reduce(1, Math::multiplyExact));
    if (type == OnnxJavaType.FLOAT) {
      FloatBuffer values = FloatBuffer.allocate(count);
      random.doubles(count).forEach(value -> values.put((float) value));
      return OnnxTensor.createTensor(environment, values.flip(), shape);
    }
    long least = name.contains("mask") ? 1 : 0;
    long bound = name.contains("mask") || name.contains("type") ? 2 : FEWEST_TOKEN_IDS;
    return OnnxTensor.createTensor(
        environment, LongBuffer.wrap(random.longs(count, least, bound).toArray()), shape);
  }

  List<ByteBuffer> ask(OrtSession stock) throws OrtException {
    try (OrtSession.Result result = stock.run(inputs)) {
      return bytesOf(result);
    }
  }

  List<ByteBuffer> ask(OnnxSession paged) throws OrtException {
    try (Outputs outputs = paged.run(inputs)) {
      return bytesOf(outputs.asMap().entrySet());
    }
  }

  private static List<ByteBuffer> bytesOf(
      Iterable<? extends Map.Entry<String, ? extends OnnxValue>> outputs) {
    List<ByteBuffer> bytes = new ArrayList<>();
    outputs.forEach(output -> bytes.add(((OnnxTensor) output.getValue()).getByteBuffer()));
    return bytes;
  }

  @Override
  public void close() {
    OnnxValue.close(inputs);
  }
}
