package dev.headroom.checkpoint;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Kernels on bytes, whose results depend on every input, so that any wrong tensor shows. */
final class ToyLayer {
  private ToyLayer() {}

  static Headroom runtime(long deviceBytes) {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(new ByteSize(deviceBytes))
        .hostBudget(ByteSize.ofMebibytes(64))
        .open();
  }

  /** Fills the outputs with noise that follows from a seed and the inputs. */
  static void mix(
      Store store, DeviceStream stream, long seed, List<Tensor> inputs, Tensor... outputs) {
    try (Lease lease = store.lease(stream).read(inputs).write(outputs).acquire()) {
      List<MemorySegment> in =
          inputs.stream().map(tensor -> Host.segment(lease.memory(tensor))).toList();
      List<MemorySegment> out =
          Stream.of(outputs).map(tensor -> Host.segment(lease.memory(tensor))).toList();
      Host.launch(
          stream,
          () -> {
            long state = seed;
            for (MemorySegment segment : in) {
              state = 31 * state + Arrays.hashCode(segment.toArray(ValueLayout.JAVA_BYTE));
            }
            SplittableRandom random = new SplittableRandom(state);
            for (MemorySegment segment : out) {
              byte[] bytes = new byte[(int) segment.byteSize()];
              random.nextBytes(bytes);
              segment.copyFrom(MemorySegment.ofArray(bytes));
            }
          });
    }
  }

  static int hash(Store store, Tensor tensor) {
    byte[] bytes = new byte[(int) tensor.byteSize()];
    store.copyOut(tensor, Sink.of(bytes)).join();
    return Arrays.hashCode(bytes);
  }
}
