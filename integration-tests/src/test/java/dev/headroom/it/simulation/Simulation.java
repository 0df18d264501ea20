package dev.headroom.it.simulation;

import dev.headroom.it.simulation.Faults.Site;
import java.util.EnumMap;
import java.util.Map;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Runs the programs of consecutive seeds. {@code scripts/simulate} calls it. */
public final class Simulation {
  /** The operations of the run that CI makes. */
  static final long QUICK_OPERATIONS = 150_000;

  private static final int MOST_REPEATS = 200;

  /** Held, since a logger that nothing refers to forgets its level. */
  private static final Logger RUNTIME_LOG = Logger.getLogger("dev.headroom");

  private final Map<Site, Long> faults = new EnumMap<>(Site.class);
  private long operations;
  private long programs;
  private long losses;

  /** Runs programs, from a seed on, until they have made so many operations. */
  void run(long firstSeed, long wanted) throws InterruptedException {
    for (long seed = firstSeed; operations < wanted; seed++) {
      run(seed);
    }
  }

  /** Runs one program, and throws an {@link AssertionError} that says how to repeat a failure. */
  void run(long seed) throws InterruptedException {
    Level level = RUNTIME_LOG.getLevel();
    Thread.UncaughtExceptionHandler handler = Thread.getDefaultUncaughtExceptionHandler();
    RUNTIME_LOG.setLevel(Level.OFF);
    Program program = new Program(seed);
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, thrown) -> program.verdict.fail(thread.getName() + " died of " + thrown, thrown));
    try {
      program.run();
    } finally {
      Thread.setDefaultUncaughtExceptionHandler(handler);
      RUNTIME_LOG.setLevel(level);
    }
    AssertionError failure = program.verdict.failure();
    if (failure != null) {
      throw new AssertionError(
          "Seed %d failed: %s\nRepeat it with: scripts/simulate --seed %d\n%s"
              .formatted(seed, failure.getMessage(), seed, program),
          failure);
    }
    programs++;
    operations += program.stepsTaken();
    losses += program.machine.isLost() ? 1 : 0;
    for (Site site : Site.values()) {
      faults.merge(site, program.faults.hits(site), Long::sum);
    }
  }

  Map<Site, Long> faults() {
    return faults;
  }

  @Override
  public String toString() {
    return "%d operations in %d programs passed, with %d faults, and the devices lost in %d programs"
        .formatted(
            operations,
            programs,
            faults.values().stream().mapToLong(Long::longValue).sum(),
            losses);
  }

  /** Takes nothing for the quick run, {@code OPERATIONS [FIRST_SEED]}, or {@code --seed SEED}. */
  public static void main(String[] arguments) throws InterruptedException {
    Simulation simulation = new Simulation();
    try {
      if (arguments.length == 2 && arguments[0].equals("--seed")) {
        // The threads' timing differs from run to run, and a failure may depend on it.
        for (int i = 0; i < MOST_REPEATS; i++) {
          simulation.run(Long.parseLong(arguments[1]));
        }
      } else {
        simulation.run(
            arguments.length > 1 ? Long.parseLong(arguments[1]) : 0,
            arguments.length > 0 ? Long.parseLong(arguments[0]) : QUICK_OPERATIONS);
      }
    } catch (NumberFormatException _) {
      System.err.println(
          "Usage: scripts/simulate [OPERATIONS [FIRST_SEED] | --seed SEED], in digits");
      System.exit(2);
    } catch (AssertionError e) {
      System.err.println("Before this failure, " + simulation);
      e.printStackTrace(System.err);
      System.exit(1);
    }
    System.out.println(simulation);
    System.out.println(simulation.faults);
  }
}
