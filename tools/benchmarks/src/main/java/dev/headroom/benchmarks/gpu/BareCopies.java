package dev.headroom.benchmarks.gpu;

import static dev.headroom.benchmarks.gpu.Gpu.check;

import dev.headroom.backend.cuda.Cuda;
import java.util.ArrayList;
import java.util.List;
import jcuda.Pointer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;
import jcuda.driver.JCudaDriver;

/** The driver's own copies between pinned and device memory, on a stream of their own. */
final class BareCopies {
  private final long pieceBytes;
  private final CUstream stream;
  private final List<CUdeviceptr> onDevice = new ArrayList<>();
  private final List<Pointer> onHost = new ArrayList<>();

  BareCopies(Gpu gpu, int pieces, long pieceBytes) {
    this.pieceBytes = pieceBytes;
    stream = Cuda.stream(gpu.device.newStream());
    for (int piece = 0; piece < pieces; piece++) {
      CUdeviceptr memory = new CUdeviceptr();
      Pointer pinned = new Pointer();
      check("cuMemAlloc", JCudaDriver.cuMemAlloc(memory, pieceBytes));
      check("cuMemHostAlloc", JCudaDriver.cuMemHostAlloc(pinned, pieceBytes, 0));
      check("cuMemsetD8Async", JCudaDriver.cuMemsetD8Async(memory, (byte) 1, pieceBytes, stream));
      onDevice.add(memory);
      onHost.add(pinned);
    }
    download();
    gpu.synchronize();
  }

  /** Enqueues a copy of every piece. */
  void upload() {
    for (int piece = 0; piece < onHost.size(); piece++) {
      check(
          "cuMemcpyHtoDAsync",
          JCudaDriver.cuMemcpyHtoDAsync(
              onDevice.get(piece), onHost.get(piece), pieceBytes, stream));
    }
  }

  void download() {
    for (int piece = 0; piece < onHost.size(); piece++) {
      check(
          "cuMemcpyDtoHAsync",
          JCudaDriver.cuMemcpyDtoHAsync(
              onHost.get(piece), onDevice.get(piece), pieceBytes, stream));
    }
  }
}
