package dev.headroom.shard;

import static dev.headroom.api.ElementType.FLOAT32;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntToDoubleFunction;
import java.util.function.UnaryOperator;

/** One rank of a test, with a runtime and a sharded store of its own. */
record OnRank(int rank, Headroom headroom, ShardedStore sharded, Scope scope, DeviceStream stream) {
  static void run(int ranks, Consumer<OnRank> test) {
    run(ranks, runtime -> runtime, store -> store, test);
  }

  static void run(
      int ranks,
      UnaryOperator<Headroom.Builder> runtime,
      UnaryOperator<ShardedStore.Builder> store,
      Consumer<OnRank> test) {
    try (Job job = Job.join(ranks)) {
      job.run(
          rank -> {
            Headroom.Builder defaults =
                Headroom.builder()
                    .backend(Host.backend())
                    .deviceBudget(ByteSize.parse("16MiB"))
                    .hostBudget(ByteSize.parse("16MiB"));
            try (Headroom headroom = runtime.apply(defaults).open();
                ShardedStore sharded = store.apply(ShardedStore.builder(headroom, rank)).open()) {
              Scope scope = headroom.newScope("test");
              test.accept(
                  new OnRank(rank.rank(), headroom, sharded, scope, headroom.device().newStream()));
              sharded.endPass();
              assertThat(sharded.statistics().copyBytes()).isZero();
              assertThat(headroom.store().tensors()).isEqualTo(scope.tensors());
            }
            return true;
          });
    }
  }

  static Headroom.Builder behindALink(Headroom.Builder runtime) {
    return runtime.backend(Host.backend().withOptions(Map.of("link-rate", "100GB")));
  }

  static float[] floats(int count, IntToDoubleFunction element) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) element.applyAsDouble(i);
    }
    return values;
  }

  ShardedTensor parameter(String name, float[] values) {
    return sharded.tensor(scope, name, FLOAT32, Shape.of(values.length), Source.of(values));
  }

  /** A local tensor that a kernel has yet to write. */
  Tensor computed(String name, float[] values) {
    Tensor tensor = scope.tensor(name, FLOAT32, Shape.of(values.length));
    try (Lease lease = sharded.lease(stream).write(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(stream, () -> memory.copyFrom(MemorySegment.ofArray(values)));
    }
    return tensor;
  }

  /** What a kernel sees of a tensor, which it reads after its lease has closed. */
  float[] seen(Tensor tensor) {
    CompletableFuture<float[]> values = new CompletableFuture<>();
    try (Lease lease = sharded.lease(stream).read(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(stream, () -> values.complete(memory.toArray(JAVA_FLOAT)));
    }
    stream.synchronize();
    return values.join();
  }

  float[] contents(Tensor local) {
    float[] values = new float[(int) local.shape().elementCount()];
    headroom.store().copyOut(local, Sink.of(values)).join();
    return values;
  }

  float[] sum(Reduction reduction) {
    try (Tensor sum = reduction.await()) {
      return contents(sum);
    }
  }

  /** This rank's share of a tensor's values. */
  static float[] owned(ShardedTensor tensor, float[] whole) {
    Range range = tensor.shardRange();
    return floats((int) range.count(), i -> whole[(int) range.first() + i]);
  }

  void pass(List<ShardedTensor> order) {
    order.forEach(this::seen);
    sharded.endPass();
  }
}
