package dev.headroom.benchmarks.codec;

import static dev.headroom.api.ElementType.BFLOAT16;
import static dev.headroom.api.ElementType.FLOAT32;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import dev.headroom.safetensors.Entry;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.ServiceLoader;
import java.util.SplittableRandom;

/** Measures each codec on one thread, on a model's weights, beside its peer. */
public final class CodecBenchmark {
  /** More than the caches hold. */
  private static final long LARGE_BYTES = 64 << 20;

  /** zstd's fastest ordinary level, and its default. */
  private static final int[] ZSTD_LEVELS = {1, 3};

  private CodecBenchmark() {}

  /** Prints the figures for the float32 tensors of a safetensors model. */
  public static void run(PrintStream out, Path modelFolder) {
    try (Arena arena = Arena.ofShared()) {
      List<MemorySegment> weights = read(modelFolder, arena);
      MemorySegment drawn = draw(weights, 2 * LARGE_BYTES, arena);
      boolean vectors = ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();
      out.printf(
          "64 MiB of float32 drawn from the weights, %s the Vector API%n",
          vectors ? "with" : "without");
      for (String name : List.of("float16", "bfloat16", "int8")) {
        againstCopy(out, codec(name), drawn.asSlice(0, LARGE_BYTES));
      }
      out.println("The weights as bfloat16, tensor by tensor");
      againstZstd(out, BFLOAT16, weights.stream().map(each -> narrow(each, arena)).toList());
      out.println("64 MiB of bfloat16 drawn from the weights");
      againstZstd(out, BFLOAT16, List.of(narrow(drawn, arena)));
      out.println("The weights as float32, tensor by tensor");
      againstZstd(out, FLOAT32, weights);
    }
  }

  private static void againstCopy(PrintStream out, Codec codec, MemorySegment floats) {
    try (Arena arena = Arena.ofShared()) {
      Workload own = new Workload(codec, FLOAT32, List.of(floats), arena);
      MemorySegment target = arena.allocate(floats.byteSize(), Codec.BLOCK_BYTES);
      Runnable copy = () -> target.copyFrom(floats);
      long bytes = own.plainBytes();
      out.println(
          Pair.measure(own::encode, copy).describe(codec.name() + " encode", "copy", bytes));
      out.println(
          Pair.measure(own::decode, copy).describe(codec.name() + " decode", "copy", bytes));
    }
  }

  private static void againstZstd(PrintStream out, ElementType type, List<MemorySegment> tensors) {
    for (int level : ZSTD_LEVELS) {
      try (Arena arena = Arena.ofShared();
          PlainZstd zstd = new PlainZstd(level)) {
        Workload own = new Workload(codec("lossless"), type, tensors, arena);
        Workload peer = new Workload(zstd, type, tensors, arena);
        long bytes = own.plainBytes();
        out.printf(
            Locale.ROOT,
            "  %-18s %6.3f        %-13s %6.3f%n",
            "lossless size",
            own.ratio(),
            zstd.name(),
            peer.ratio());
        out.println(
            Pair.measure(own::encode, peer::encode)
                .describe("lossless encode", zstd.name(), bytes));
        out.println(
            Pair.measure(own::decode, peer::decode)
                .describe("lossless decode", zstd.name(), bytes));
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
