package dev.headroom.onnxruntime;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxModelMetadata;
import ai.onnxruntime.OnnxTensorLike;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.providers.OrtCUDAProviderOptions;
import dev.headroom.Scope;
import dev.headroom.store.Region;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An ONNX Runtime session whose weights and working memory lie in a {@link Region}. Between runs it
 * can be evicted, and each run brings it back. It uses the CPU provider on the host backend, and
 * the CUDA provider on CUDA.
 *
 * <p>Its owner or its scope closes it. Any number of threads may run it at once. A virtual thread's
 * call is carried out by a platform thread. Only Headroom implements it.
 */
public interface OnnxSession extends AutoCloseable {
  /** The program's own settings for a session. */
  @FunctionalInterface
  interface Options {
    /** Sets them, and adds no provider. It may be called several times, on different objects. */
    void configure(OrtSession.SessionOptions options) throws OrtException;

    /** Adds to the CUDA provider's, apart from the device and the stream. */
    default void configureCuda(OrtCUDAProviderOptions options) throws OrtException {}
  }

  /** Takes what it needs from a run's result, which is closed when it returns. */
  @FunctionalInterface
  interface Reader<T extends @Nullable Object> {
    /** It runs under the lease, so it should be brief and run no other session. */
    T read(OrtSession.Result result) throws OrtException;
  }

  /** Opens a model with ONNX Runtime's default settings. */
  static OnnxSession open(Scope scope, String name, Path model) throws OrtException {
    return open(scope, name, model, _ -> {});
  }

  /**
   * Opens an {@code .onnx} or {@code .ort} file, in a new region of a scope.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the device budget cannot hold its weights
   * @throws dev.headroom.api.DataException if the file cannot be read
   * @throws UnsupportedOperationException if the runtime has no regions, or is on another backend
   */
  static OnnxSession open(Scope scope, String name, Path model, Options options)
      throws OrtException {
    return PagedSession.open(scope, name, model, options);
  }

  /** Its memory, for evicting it or giving it a priority. Closing that closes the session. */
  Region region();

  /** The model's inputs, in order. */
  Map<String, NodeInfo> inputInfo();

  /** The model's outputs, in order. */
  Map<String, NodeInfo> outputInfo();

  /** The model's description. */
  OnnxModelMetadata metadata();

  /**
   * Runs the model under a lease, and returns copies of all its outputs.
   *
   * @throws dev.headroom.api.OutOfBudgetException once the run has ended, if it needed more than
   *     the budget. It names one that would do, and the session stays usable.
   * @throws UnsupportedOperationException if an output is a sequence or a map; use a {@link Reader}
   * @throws IllegalStateException if it is closed
   */
  default Outputs run(Map<String, ? extends OnnxTensorLike> inputs) throws OrtException {
    return run(inputs, outputInfo().keySet());
  }

  /** The same for some outputs. */
  Outputs run(Map<String, ? extends OnnxTensorLike> inputs, Set<String> outputs)
      throws OrtException;

  /**
   * The same with no copy, and for outputs of any kind.
   *
   * @param options null for the defaults. Stopping a run that no budget can hold sets their
   *     terminate flag, and clears it afterwards, so runs at the same time should not share them.
   */
  <T extends @Nullable Object> T run(
      Map<String, ? extends OnnxTensorLike> inputs,
      Set<String> outputs,
      OrtSession.@Nullable RunOptions options,
      Reader<T> reader)
      throws OrtException;

  /**
   * Waits for its runs, and frees it and its region. Closing twice does nothing.
   *
   * @throws IllegalStateException if it is called from one of its own readers
   */
  @Override
  void close();
}
