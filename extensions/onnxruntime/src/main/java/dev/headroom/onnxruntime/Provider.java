package dev.headroom.onnxruntime;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.providers.OrtCUDAProviderOptions;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;

/** The execution provider that computes on a backend's memory. */
enum Provider {
  CPU("Cpu"),
  CUDA("Cuda");

  /** What ONNX Runtime calls its memory. */
  final String memoryName;

  Provider(String memoryName) {
    this.memoryName = memoryName;
  }

  static Provider of(Device device) {
    return switch (device.info().backend()) {
      case "host" -> CPU;
      case "cuda" -> CUDA;
      default ->
          throw new UnsupportedOperationException(
              "ONNX Runtime has no provider for the %s backend; use host or cuda"
                  .formatted(device.info().backend()));
    };
  }

  int deviceId(Device device) {
    return this == CUDA ? device.info().index() : 0;
  }

  void add(OrtSession.SessionOptions options, OnnxSession.Options own, DeviceStream stream)
      throws OrtException {
    if (this == CUDA) {
      try (OrtCUDAProviderOptions cuda = new OrtCUDAProviderOptions(deviceId(stream.device()))) {
        own.configureCuda(cuda);
        // The engine frees memory that its kernels have yet to use, so those must be on the lease's
        // stream. It takes the handle only if both options are given.
        cuda.add("has_user_compute_stream", "1");
        cuda.add("user_compute_stream", Long.toUnsignedString(stream.nativeHandle().orElseThrow()));
        options.addCUDA(cuda);
      }
    }
  }

  /** The CPU provider computes on the calling thread, which no stream holds back. */
  void awaitContents(DeviceStream stream) {
    if (this == CPU) {
      stream.synchronize();
    }
  }

  /** Tensors of strings, which only the CPU has, hold objects with destructors. */
  boolean readsWhenClosing() {
    return this == CPU;
  }
}
