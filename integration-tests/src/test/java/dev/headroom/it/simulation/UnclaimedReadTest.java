package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.Bench.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Deduplication;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** A worker that reads beyond its claim leaves alone what a lease has begun to write. */
class UnclaimedReadTest {

  private final CompletableFuture<Void> gate = new CompletableFuture<>();

  @Test
  void readingPartOfAPageDoesNotReadTheOtherHalfUnderAKernel() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      Tensor tensor = bench.encodedZeros("t", 4 * KIB);
      CompletableFuture<Void> reading =
          bench.heldInDecode(
              gate, () -> assertThat(bench.contents(tensor.range(0, KIB))).containsOnly(0));
      writeUntilDone(bench, tensor.range(KIB, 3 * KIB), reading);
    }
  }

  @Test
  void comparingDuplicatesDoesNotReadOneUnderAKernel() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB, Deduplication.WHEN_FREE)) {
      Tensor first = bench.encodedZeros("first", 4 * KIB);
      writeUntilDone(
          bench, first, bench.heldInDecode(gate, () -> bench.encodedZeros("second", 4 * KIB)));
    }
  }

  @Test
  void prefetchingABlockDoesNotGatherItsLastRowsUnderAKernel() {
    try (Bench bench = new Bench(64 * KIB, 64 * KIB)) {
      Tensor tensor =
          bench
              .scope
              .with(TensorOptions.defaults().withCodec(Plugins.LOSSLESS))
              .tensor("t", ElementType.UINT8, Shape.of(32, 32, 32));
      bench.store.copyIn(Source.of(new byte[32 * KIB]), tensor).join();
      Tensor column = tensor.block(new long[3], new long[] {32, 2, 2});
      var _ = bench.heldInDecode(gate, () -> bench.store.prefetch(List.of(column)));

      Tensor tail = tensor.range(31 * KIB, KIB);
      byte[] noise = bench.noise(KIB);
      try (Lease lease = bench.store.lease(bench.stream).update(tail).acquire()) {
        bench.stream.launch(lease.memory(tail), null, noise, tail);
        gate.complete(null);
        // Evicting waits for the prefetch to end.
        bench.store.evictAll();
      }

      assertThat(bench.verdict.failure()).isNull();
      assertThat(bench.contents(column)).endsWith(noise[0], noise[1], noise[32], noise[33]);
    }
  }

  private void writeUntilDone(Bench bench, Tensor tensor, CompletableFuture<Void> worker) {
    try (Lease lease = bench.store.lease(bench.stream).write(tensor).acquire()) {
      bench.stream.launch(lease.memory(tensor), null, bench.noise((int) tensor.byteSize()), tensor);
      gate.complete(null);
      worker.join();
    }
    assertThat(bench.verdict.failure()).isNull();
  }
}
