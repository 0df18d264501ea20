package dev.headroom.benchmarks.measure;

import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** Timings taken in turns, so that a noisy machine disturbs all contestants alike. */
public final class Interleaved {
  private final double[][] seconds;

  private Interleaved(double[][] seconds) {
    this.seconds = seconds;
  }

  /** Runs each contestant once a round. Each returns the seconds that it took. */
  public static Interleaved run(int warmUpRounds, int rounds, List<DoubleSupplier> contestants) {
    double[][] seconds = new double[contestants.size()][rounds];
    for (int round = -warmUpRounds; round < rounds; round++) {
      for (int i = 0; i < contestants.size(); i++) {
        double taken = contestants.get(i).getAsDouble();
        if (round >= 0) {
          seconds[i][round] = taken;
        }
      }
    }
    return new Interleaved(seconds);
  }

  /** A contestant that is timed from start to end. */
  public static DoubleSupplier timed(Runnable work) {
    return () -> {
      long start = System.nanoTime();
      work.run();
      return (System.nanoTime() - start) / 1e9;
    };
  }

  /** One contestant's median time. */
  public double seconds(int contestant) {
    return median(seconds[contestant]);
  }

  /** The median, over the rounds, of one contestant's time over another's. */
  public double ratio(int contestant, int baseline) {
    return median(round -> round[contestant] / round[baseline]);
  }

  /** The median, over the rounds, of a function of every contestant's time in one. */
  public double median(ToDoubleFunction<double[]> ofRound) {
    return median(
        IntStream.range(0, seconds[0].length)
            .mapToObj(round -> Arrays.stream(seconds).mapToDouble(times -> times[round]).toArray())
            .mapToDouble(ofRound)
            .toArray());
  }

  public static double median(double[] values) {
    double[] sorted = Arrays.stream(values).sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }
}
