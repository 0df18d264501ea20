package dev.headroom.it.soak;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import java.io.IOException;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/** One runtime on the host backend, and the threads that keep it full. */
final class Workload {
  static final int THREADS = 16;

  /** Large enough that what each thread has just freed is a small share of it. */
  static final ByteSize DEVICE_BUDGET = ByteSize.parse("64MiB");

  static final int LARGEST_BUFFER_BYTES = 3 << 20;
  static final int MOST_ROWS = 8;
  static final int MOST_ROW_BYTES = 16 << 10;

  private static final int SHARED_TENSORS = 32;
  private static final List<String> LOSSY_CODECS = List.of("float16", "bfloat16", "int8");

  final Headroom headroom;

  /** For regions, which need whole granules. The threads' buffers lie in all of the other's. */
  final Headroom engines =
      Headroom.builder()
          .backend("host")
          .deviceBudget(ByteSize.parse("4MiB"))
          .hostBudget(ByteSize.parse("4MiB"))
          .diskBudget(new ByteSize(0))
          .open();

  final Path folder;
  final List<Item> shared = new ArrayList<>();
  final LongAdder operations = new LongAdder();
  final LongAdder verifiedBytes = new LongAdder();

  /** Completed by the first thing that goes wrong, on any thread. */
  final CompletableFuture<Throwable> failure = new CompletableFuture<>();

  private final Path tableFile;
  private final AtomicLong names = new AtomicLong();
  private final ReadWriteLock pause = new ReentrantReadWriteLock(true);
  private final List<Thread> threads = new ArrayList<>();
  private volatile boolean stopping;

  Workload(Path folder) throws IOException {
    this.folder = folder;
    tableFile = Files.write(folder.resolve("table"), Contents.TABLE.toArray(ValueLayout.JAVA_BYTE));
    headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(DEVICE_BUDGET)
            .hostBudget(ByteSize.parse("24MiB"))
            .diskBudget(ByteSize.parse("256MiB"))
            .spillFolder(folder)
            // A log's file has no limit, but what makes and queues its events must have one.
            .eventLog(Path.of("/dev/null"))
            .open();
    SplittableRandom random = new SplittableRandom(1);
    Scope scope = headroom.newScope("shared");
    for (int i = 0; i < SHARED_TENSORS; i++) {
      shared.add(newItem(scope, random));
    }
    for (int i = 0; i < THREADS; i++) {
      SplittableRandom own = random.split();
      boolean keepsItsStream = i % 2 == 0;
      threads.add(
          Thread.ofPlatform().daemon().name("soak-" + i).start(() -> work(own, keepsItsStream)));
    }
  }

  /** Never the same twice, so that whatever is kept by name piles up. */
  String newName(String kind) {
    return kind + "-" + names.incrementAndGet();
  }

  /** A tensor of any origin and codec. */
  Item newItem(Scope scope, RandomGenerator random) {
    // As in a model, most bytes are in tensors of one size, with small ones of any size between.
    boolean large = random.nextInt(3) > 0;
    int rows = large ? MOST_ROWS : 1 + random.nextInt(MOST_ROWS);
    int rowBytes = large ? MOST_ROW_BYTES : Float.BYTES * random.nextInt(1, 1024);
    // Some are equal, and come to share their bytes.
    Contents contents =
        random.nextInt(16) == 0
            ? Contents.from(0, rows, rowBytes)
            : Contents.random(random, rows, rowBytes);
    TensorOptions options =
        switch (random.nextInt(8)) {
          case 0 -> TensorOptions.defaults().withCodec("lossless");
          case 1 ->
              TensorOptions.defaults()
                  .withReadOnly(true)
                  .withCodec(LOSSY_CODECS.get(random.nextInt(LOSSY_CODECS.size())));
          default -> TensorOptions.defaults();
        };
    Shape shape = Shape.of(rows, rowBytes / Float.BYTES);
    String name = newName("tensor");
    Tensor tensor;
    if (random.nextBoolean()) {
      Source file = Source.ofFile(tableFile, contents.firstStamp(), contents.byteSize());
      tensor = scope.with(options).tensor(name, ElementType.FLOAT32, shape, file);
    } else {
      tensor = scope.with(options).tensor(name, ElementType.FLOAT32, shape);
      headroom.store().copyIn(sourceOf(contents), tensor).join();
    }
    return new Item(tensor, contents, !options.isReadOnly());
  }

  /** For contents that were just chosen, whose rows follow one another. */
  static Source sourceOf(Contents contents) {
    return Source.of(Contents.TABLE.asSlice(contents.firstStamp(), contents.byteSize()));
  }

  /** Runs something while every thread is between two rounds, and its stream is idle. */
  <T> T whilePaused(Supplier<T> action) throws InterruptedException {
    if (!pause.writeLock().tryLock(Soak.PATIENCE.toNanos(), TimeUnit.NANOSECONDS)) {
      throw hang();
    }
    try {
      return action.get();
    } finally {
      pause.writeLock().unlock();
    }
  }

  /** Has each thread verify all that it holds, and closes the runtime. */
  void finish() throws InterruptedException {
    stopping = true;
    for (Thread thread : threads) {
      if (!thread.join(Soak.PATIENCE)) {
        throw hang();
      }
    }
    requireNoFailure();
    headroom.close();
    engines.close();
  }

  void requireNoFailure() {
    if (failure.isDone()) {
      throw new AssertionError("An operation failed", failure.join());
    }
  }

  private void work(SplittableRandom random, boolean keepsItsStream) {
    try {
      Worker worker = new Worker(this, random, keepsItsStream);
      while (!stopping) {
        pause.readLock().lock();
        try {
          worker.round();
        } finally {
          pause.readLock().unlock();
        }
      }
      worker.finish();
    } catch (RuntimeException | Error e) {
      failure.complete(e);
    }
  }

  private AssertionError hang() {
    requireNoFailure();
    AssertionError hang = new AssertionError("A thread is stuck; all stacks follow");
    Thread.getAllStackTraces()
        .forEach(
            (thread, stack) -> {
              Throwable where = new Throwable(thread.getName());
              where.setStackTrace(stack);
              hang.addSuppressed(where);
            });
    return hang;
  }
}
