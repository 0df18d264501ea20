package dev.headroom.onnxruntime;

import ai.onnxruntime.OrtException;
import org.jspecify.annotations.Nullable;

/** Work that enters ONNX Runtime. */
@FunctionalInterface
interface EngineCall<T extends @Nullable Object> {
  T call() throws OrtException;
}
