package dev.headroom.it.osgi.tour;

import static dev.headroom.api.ElementType.UINT8;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.gguf.Gguf;
import dev.headroom.npy.Npy;
import dev.headroom.paging.BlockLease;
import dev.headroom.paging.BlockPool;
import dev.headroom.paging.BlockSequence;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import dev.headroom.store.Tile;
import dev.headroom.store.Tiling;
import dev.headroom.tokenizer.Tokenizer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * Uses each format and each kind of memory once, past a budget of 512 KiB. It needs no kernel and
 * no test library, so it runs as a bundle, beside the module path, and on a plugin's backend.
 */
public final class Tour {
  /** What {@link #run} returns if all is well. */
  public static final String EXPECTED =
      """
      blocks of a file: [1, 2, 3, 4]
      a fork and its original: [1, 2, 9] [1, 2, 3]
      a block pool: [1, 2, 3]
      a model in two formats: same embedding true, same tokens true, 'It is the east'
      """;

  private static final int ROW = 64 << 10;

  private final Scope scope;
  private final Store store;
  private final DeviceStream stream;

  private Tour(Scope scope, DeviceStream stream) {
    this.scope = scope;
    this.stream = stream;
    store = scope.store();
  }

  /** Takes the names of a backend and a codec, and the two folders of {@link #run}. */
  public static void main(String[] arguments) {
    Headroom.Builder builder = Headroom.builder().backend(arguments[0]).codec(arguments[1]);
    try (Headroom headroom = builder.deviceBudget(ByteSize.parse("512KiB")).open()) {
      IO.print(run(headroom, Path.of(arguments[2]), Path.of(arguments[3])));
    }
  }

  public static String run(Headroom headroom, Path models, Path empty) {
    try (DeviceStream stream = headroom.device().newStream();
        Scope scope = headroom.newScope("tour")) {
      Tour tour = new Tour(scope, stream);
      return tour.blocks(empty.resolve("grid.npy"))
          + tour.forks()
          + tour.blockPool()
          + tour.model(models);
    }
  }

  private String blocks(Path file) {
    Shape shape = Shape.of(1024, 1024);
    Tiling quarters = Tiling.of(shape).extent(512, 512);
    try (Tensor grid = Npy.create(file, scope, UINT8, shape)) {
      for (Tile tile : quarters) {
        Tensor block = tile.inner(grid);
        try (Lease lease = store.lease(stream).write(block).acquireAsync().join()) {
          fill(lease.memory(block), 0, block.byteSize(), tile.index() + 1);
        }
      }
    }
    Tensor saved = Npy.open(file, scope);
    List<Tensor> blocks = new ArrayList<>();
    quarters.forEach(tile -> blocks.add(tile.inner(saved)));
    return "blocks of a file: %s\n".formatted(valuesOf(blocks));
  }

  private String forks() {
    Tensor keys = scope.growable("keys", UINT8, Shape.of(ROW), 1000);
    append(keys, 1);
    append(keys, 2);
    Tensor fork = scope.fork("fork", keys);
    append(keys, 3);
    append(fork, 9);
    store.evictAll();
    return "a fork and its original: %s %s\n".formatted(rowsOf(fork), rowsOf(keys));
  }

  private void append(Tensor tensor, int value) {
    try (Lease lease = store.lease(stream).append(tensor, 1).acquire()) {
      fill(lease.memory(tensor), tensor.byteSize() - ROW, ROW, value);
    }
  }

  private String blockPool() {
    Tensor copies = scope.tensor("copies", UINT8, Shape.of(3, ROW));
    try (BlockPool pool = scope.blockPool("pool", UINT8, Shape.of(ROW), 2)) {
      List<BlockSequence> chats =
          List.of(pool.newSequence(), pool.newSequence(), pool.newSequence());
      for (int i = 0; i < chats.size(); i++) {
        try (BlockLease lease = pool.lease(stream).append(chats.get(i), 1).acquire()) {
          fill(lease.slots(), (long) lease.slot(chats.get(i), 0) * ROW, ROW, i + 1);
        }
      }
      for (int i = 0; i < chats.size(); i++) {
        Tensor row = copies.rows(i, 1);
        try (BlockLease from = pool.lease(stream).read(chats.get(i)).acquire();
            Lease to = store.lease(stream).write(row).acquire()) {
          long offset = (long) from.slot(chats.get(i), 0) * ROW;
          stream.device().transfer().copy(stream, from.slots(), offset, to.memory(row), 0, ROW);
        }
      }
    }
    return "a block pool: %s\n".formatted(rowsOf(copies));
  }

  private String model(Path models) {
    Path file = models.resolve("llama3.gguf");
    Path folder = models.resolve("llama3");
    Gguf gguf = Gguf.open(file, scope);
    Tensor embedding = Safetensors.open(folder, scope).get("model.embed_tokens.weight");
    Map<String, Object> settings = new HashMap<>();
    for (String key : gguf.metadata().keys()) {
      if (key.startsWith("tokenizer.ggml.")) {
        settings.put(key.substring("tokenizer.ggml.".length()), gguf.metadata().get(key));
      }
    }
    Tokenizer tokenizer = Tokenizer.open(folder).orElseThrow();
    int[] tokens = tokenizer.encode("It is the east");
    return "a model in two formats: same embedding %b, same tokens %b, '%s'\n"
        .formatted(
            Arrays.equals(bytesOf(embedding), bytesOf(gguf.tensor("token_embd.weight"))),
            Arrays.equals(tokens, Tokenizer.ofGguf(file, settings).encode("It is the east")),
            tokenizer.decode(Arrays.copyOfRange(tokens, 1, tokens.length)));
  }

  private void fill(DeviceMemory memory, long offset, long byteSize, long value) {
    stream.device().transfer().fill(stream, memory, offset, byteSize, (byte) value);
  }

  private List<Integer> rowsOf(Tensor tensor) {
    return valuesOf(
        LongStream.range(0, tensor.shape().dimension(0))
            .mapToObj(row -> tensor.rows(row, 1))
            .toList());
  }

  /** The value that fills each, or -1 where its bytes differ. */
  private List<Integer> valuesOf(List<Tensor> parts) {
    return parts.stream()
        .map(this::bytesOf)
        .map(all -> Arrays.equals(all, 1, all.length, all, 0, all.length - 1) ? (int) all[0] : -1)
        .toList();
  }

  /** As the device has them. */
  private byte[] bytesOf(Tensor tensor) {
    byte[] bytes = new byte[Math.toIntExact(tensor.byteSize())];
    try (Lease lease = store.lease(stream).read(tensor).acquire()) {
      store.readBack(lease, tensor, 0, Sink.of(bytes));
    }
    return bytes;
  }
}
