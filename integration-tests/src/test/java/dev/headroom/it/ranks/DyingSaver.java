package dev.headroom.it.ranks;

import static dev.headroom.api.ElementType.UINT8;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.safetensors.ShardedSaveFolder;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Map;

/** Saves twice on two ranks. Rank 1 is killed while it writes the second save's state. */
final class DyingSaver {
  private static final Shape SHAPE = Shape.of(1000);

  private record Fatal(long byteSize) implements Source {
    @Override
    public void read(long offset, MemorySegment target) throws IOException {
      if (offset > 0) {
        new ProcessBuilder("sh", "-c", "kill -9 " + ProcessHandle.current().pid())
            .start()
            .onExit()
            .join();
      }
    }
  }

  private DyingSaver() {}

  public static void main(String[] arguments) {
    try (Job job = Job.join(1)) {
      job.run(
          rank -> {
            try (Headroom headroom = Headroom.builder().backend("host").open();
                ShardedStore sharded = ShardedStore.builder(headroom, rank).open();
                ShardedSaveFolder folder =
                    ShardedSaveFolder.reserve(Path.of(arguments[0]), sharded, Map.of(), 0)) {
              Scope scope = headroom.newScope("model");
              Map<String, Tensor> weights = Map.of("w", sharded.tensor(scope, "w", UINT8, SHAPE));
              Tensor fatal =
                  sharded.tensor(scope, "m", UINT8, SHAPE, new Fatal(SHAPE.elementCount()));
              folder.save(1, weights, Map.of(), Map.of());
              folder.save(2, weights, Map.of("m", fatal), Map.of());
            }
            return true;
          });
    }
  }
}
