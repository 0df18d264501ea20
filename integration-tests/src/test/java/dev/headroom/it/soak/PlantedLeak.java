package dev.headroom.it.soak;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Leaks what one gauge measures, evenly over a run, to show that the soak can fail. */
final class PlantedLeak {
  private final Gauge gauge;
  private final long total;
  private final Path anyFile;
  private final List<Object> kept = new ArrayList<>();
  private long leaked;

  PlantedLeak(Gauge gauge, long allowance, Path anyFile) {
    this.gauge = gauge;
    // The rule compares moments two thirds of a run apart, and so meets twice its allowance.
    total = 3 * allowance;
    this.anyFile = anyFile;
  }

  void advanceTo(double shareOfRun) throws IOException {
    long due = (long) (total * shareOfRun) - leaked;
    leaked += due;
    switch (gauge) {
      case HEAP -> kept.add(new byte[(int) due]);
      case NATIVE -> Arena.global().allocate(due).fill((byte) 1);
      case MAPPINGS, THREADS, DESCRIPTORS -> {
        for (long i = 0; i < due; i++) {
          kept.add(leakOne());
        }
      }
    }
  }

  private Object leakOne() throws IOException {
    if (gauge == Gauge.THREADS) {
      return Thread.ofPlatform().daemon().start(new Semaphore(0)::acquireUninterruptibly);
    }
    if (gauge == Gauge.DESCRIPTORS) {
      return FileChannel.open(anyFile);
    }
    try (FileChannel file = FileChannel.open(anyFile)) {
      return file.map(FileChannel.MapMode.READ_ONLY, 0, 1, Arena.global());
    }
  }
}
