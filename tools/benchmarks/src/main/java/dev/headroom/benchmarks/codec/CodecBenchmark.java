package dev.headroom.benchmarks.codec;

import static dev.headroom.api.ElementType.BFLOAT16;
import static dev.headroom.api.ElementType.FLOAT32;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Options;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.codec.Codec;
import dev.headroom.safetensors.Entry;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.ServiceLoader;
import java.util.SplittableRandom;

/**
 * Measures each codec on one thread, on a model's weights, beside its peer.
 *
 * <p>The weights are those of {@code data/gpt2-tiny}, the lossy codecs take 64 MiB of float32, and
 * zstd runs at level 1.
 */
public final class CodecBenchmark {
  /** More than the caches hold. */
  private static final long LARGE_BYTES = 64 << 20;

  /** zstd's fastest ordinary level, and its default. */
  private static final int[] ZSTD_LEVELS = {1, 3};

  private CodecBenchmark() {}

  /** Measures on the small model's weights. Without the Vector API there are no goals. */
  public static void run(Trial trial) {
    try (Arena arena = Arena.ofShared()) {
      List<MemorySegment> weights = read(Options.ownData("gpt2-tiny"), arena);
      long largeBytes = trial.pick(LARGE_BYTES, 1L << 20);
      MemorySegment drawn = draw(weights, 2 * largeBytes, arena);
      boolean vectors = ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();
      trial.note(
          "%s the Vector API, on gpt2-tiny's weights and on %s drawn from them",
          vectors ? "with" : "without", new ByteSize(largeBytes));
      againstCopy(trial, codec("float16"), drawn.asSlice(0, largeBytes), vectors);
      againstCopy(trial, codec("bfloat16"), drawn.asSlice(0, largeBytes), vectors);
      againstCopy(trial, codec("int8"), drawn.asSlice(0, largeBytes), false);
      if (vectors) {
        List<MemorySegment> halves = weights.stream().map(each -> narrow(each, arena)).toList();
        againstZstd(trial, "bfloat16 weights", BFLOAT16, halves, true);
        againstZstd(trial, "bfloat16 drawn", BFLOAT16, List.of(narrow(drawn, arena)), false);
        againstZstd(trial, "float32 weights", FLOAT32, weights, false);
      }
    }
  }

  private static void againstCopy(Trial trial, Codec codec, MemorySegment floats, boolean hasGoal) {
    try (Arena arena = Arena.ofShared()) {
      Workload own = new Workload(codec, FLOAT32, List.of(floats), arena);
      MemorySegment target = arena.allocate(floats.byteSize(), Codec.BLOCK_BYTES);
      Runnable copy = () -> target.copyFrom(floats);
      for (String work : List.of("encoding", "decoding")) {
        Figure figure =
            Pair.measure(trial, work.equals("encoding") ? own::encode : own::decode, copy)
                .figure(
                    "%s: %s rate over a copy's".formatted(codec.name(), work),
                    "copy",
                    own.plainBytes());
        trial.add(hasGoal ? figure.atLeast(1) : figure);
      }
    }
  }

  private static void againstZstd(
      Trial trial, String data, ElementType type, List<MemorySegment> tensors, boolean hasGoal) {
    for (int level : ZSTD_LEVELS) {
      try (Arena arena = Arena.ofShared();
          PlainZstd zstd = new PlainZstd(level)) {
        Workload own = new Workload(codec("lossless"), type, tensors, arena);
        Workload peer = new Workload(zstd, type, tensors, arena);
        long bytes = own.plainBytes();
        String name = "lossless, %s: ".formatted(data);
        Figure size =
            Figure.ratio(name + "size, beside " + zstd.name(), own.ratio())
                .beside("zstd", peer.ratio(), Unit.RATIO);
        trial.add(hasGoal ? size.atMost(0.70) : size);
        trial.add(
            Pair.measure(trial, own::encode, peer::encode)
                .figure(name + "encoding rate over " + zstd.name(), "zstd", bytes));
        Figure decoding =
            Pair.measure(trial, own::decode, peer::decode)
                .figure(name + "decoding rate over " + zstd.name(), "zstd", bytes);
        trial.add(hasGoal ? decoding.atLeast(1.5) : decoding);
      }
    }
  }

  private static List<MemorySegment> read(Path modelFolder, Arena arena) {
    List<MemorySegment> tensors = new ArrayList<>();
    try (Listing listing = Safetensors.list(modelFolder)) {
      for (Entry entry : listing.entries()) {
        if (entry.elementType().equals(FLOAT32) && entry.source().byteSize() > 0) {
          MemorySegment tensor = arena.allocate(entry.source().byteSize(), Codec.BLOCK_BYTES);
          entry.source().read(0, tensor);
          tensors.add(tensor);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (tensors.isEmpty()) {
      throw new IllegalArgumentException(
          modelFolder + " has no float32 tensors; choose a model that has");
    }
    return tensors;
  }

  // Drawn at random, since zstd would find the repeats in a small model laid end to end.
  private static MemorySegment draw(List<MemorySegment> tensors, long byteSize, Arena arena) {
    int[] all = tensors.stream().flatMapToInt(t -> Arrays.stream(t.toArray(JAVA_INT))).toArray();
    SplittableRandom random = new SplittableRandom(1);
    MemorySegment drawn = arena.allocate(byteSize, Codec.BLOCK_BYTES);
    for (long i = 0; i < byteSize / Float.BYTES; i++) {
      drawn.setAtIndex(JAVA_INT, i, all[random.nextInt(all.length)]);
    }
    return drawn;
  }

  private static MemorySegment narrow(MemorySegment floats, Arena arena) {
    Codec codec = codec("bfloat16");
    MemorySegment halves = arena.allocate(floats.byteSize(), Codec.BLOCK_BYTES);
    return halves.asSlice(0, codec.encode(FLOAT32, floats, halves));
  }

  private static Codec codec(String name) {
    return ServiceLoader.load(Codec.class).stream()
        .map(ServiceLoader.Provider::get)
        .filter(codec -> codec.name().equals(name))
        .findFirst()
        .orElseThrow(() -> new IllegalStateException("The " + name + " codec is missing"));
  }
}
