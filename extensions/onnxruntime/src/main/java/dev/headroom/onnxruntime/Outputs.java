package dev.headroom.onnxruntime;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtUtil;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A run's outputs, in ordinary memory that no budget counts. They outlast the session, and can be
 * another run's inputs. The caller closes it, which closes them.
 *
 * <p>Java cannot create unsigned tensors of over 8 bits, so their copies are signed, with the same
 * bits.
 */
public final class Outputs implements AutoCloseable {
  private final Map<String, OnnxTensor> tensors = new LinkedHashMap<>();

  Outputs() {}

  void copy(OrtSession.Result result) throws OrtException {
    for (Map.Entry<String, OnnxValue> output : result) {
      if (!(output.getValue() instanceof OnnxTensor tensor)) {
        throw new UnsupportedOperationException(
            "Output '%s' is no tensor but of %s, so it cannot be copied; run with a Reader"
                .formatted(output.getKey(), output.getValue().getType()));
      }
      tensors.put(output.getKey(), copyOf(tensor));
    }
  }

  private static OnnxTensor copyOf(OnnxTensor tensor) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    long[] shape = tensor.getInfo().getShape();
    OnnxJavaType type = tensor.getInfo().type;
    if (type != OnnxJavaType.STRING) {
      ByteBuffer bytes = tensor.getByteBuffer();
      // The engine takes bytes for wider elements only from a direct buffer.
      ByteBuffer direct = ByteBuffer.allocateDirect(bytes.remaining()).order(bytes.order());
      return OnnxTensor.createTensor(environment, direct.put(bytes).flip(), shape, type);
    }
    Object value = tensor.getValue();
    return shape.length == 0
        ? OnnxTensor.createTensor(environment, value)
        : OnnxTensor.createTensor(environment, OrtUtil.flattenString(value), shape);
  }

  /** One by its position among those that were asked for. */
  public OnnxTensor get(int index) {
    return List.copyOf(tensors.values()).get(index);
  }

  /**
   * One by its name.
   *
   * @throws IllegalArgumentException if it has none of that name
   */
  public OnnxTensor get(String name) {
    OnnxTensor tensor = tensors.get(name);
    if (tensor == null) {
      throw new IllegalArgumentException(
          "There is no output '%s', only %s".formatted(name, tensors.keySet()));
    }
    return tensor;
  }

  /** All of them by name, in order. */
  public Map<String, OnnxTensor> asMap() {
    return Collections.unmodifiableMap(tensors);
  }

  /** Frees them. Closing twice does nothing. */
  @Override
  public void close() {
    tensors.values().stream().filter(tensor -> !tensor.isClosed()).forEach(OnnxTensor::close);
  }
}
