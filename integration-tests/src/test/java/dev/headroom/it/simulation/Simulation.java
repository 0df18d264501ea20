package dev.headroom.it.simulation;

import dev.headroom.it.simulation.Faults.Site;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.PrimitiveIterator;
import java.util.TreeMap;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Runs the programs of consecutive seeds, side by side. {@code scripts/simulate} calls it. */
public final class Simulation {
  /** The operations of the run that CI makes. */
  private static final long QUICK_OPERATIONS = 150_000;

  /** A program mostly waits for its workers, or they for it, so it fills only part of a core. */
  private static final int PROGRAMS_AT_ONCE = 3 * Runtime.getRuntime().availableProcessors();

  /** A program that fails is never closed, and keeps its memory and threads. */
  private static final int MOST_FAILURES = 100;

  private static final int MOST_REPEATS = 200;
  private static final Duration PROGRESS_PERIOD = Duration.ofSeconds(30);

  /** Held, since a logger that nothing refers to forgets its level. */
  private static final Logger RUNTIME_LOG = Logger.getLogger("dev.headroom");

  /** A runtime's threads inherit it, which tells whose they are when they die. */
  private static final ThreadLocal<Long> SEED = new InheritableThreadLocal<>();

  private final long startNanos = System.nanoTime();
  private final Map<Site, Long> faults = new EnumMap<>(Site.class);
  private final Map<Actor.Step, Long> operationsByStep = new EnumMap<>(Actor.Step.class);
  private final Map<Long, AssertionError> failures = new TreeMap<>();
  private long operations;
  private long emptySteps;
  private long programs;
  private long losses;

  /** The run that CI makes. It ends at the first failure. */
  void runQuickly() throws InterruptedException {
    run(from(0), QUICK_OPERATIONS, 1);
  }

  private static LongStream from(long firstSeed) {
    return LongStream.iterate(firstSeed, seed -> seed + 1);
  }

  /** Runs programs until those that passed have made so many operations, or so many have failed. */
  private void run(LongStream seeds, long wanted, int mostFailures) throws InterruptedException {
    Level level = RUNTIME_LOG.getLevel();
    Thread.UncaughtExceptionHandler handler = Thread.getDefaultUncaughtExceptionHandler();
    RUNTIME_LOG.setLevel(Level.OFF);
    Thread.setDefaultUncaughtExceptionHandler(this::died);
    try {
      PrimitiveIterator.OfLong left = seeds.iterator();
      Runnable runner = () -> runEach(left, wanted, mostFailures);
      List<Thread> runners =
          Stream.generate(() -> Thread.ofPlatform().daemon().start(runner))
              .limit(PROGRAMS_AT_ONCE)
              .toList();
      for (Thread thread : runners) {
        while (!thread.join(PROGRESS_PERIOD)) {
          System.out.println("So far, " + this);
        }
      }
    } finally {
      Thread.setDefaultUncaughtExceptionHandler(handler);
      RUNTIME_LOG.setLevel(level);
    }
  }

  private void runEach(PrimitiveIterator.OfLong seeds, long wanted, int mostFailures) {
    for (OptionalLong seed = next(seeds, wanted, mostFailures);
        seed.isPresent();
        seed = next(seeds, wanted, mostFailures)) {
      try {
        run(seed.getAsLong());
      } catch (InterruptedException | RuntimeException | Error e) {
        fail(seed.getAsLong(), e.toString(), "", e);
      }
    }
  }

  private synchronized OptionalLong next(
      PrimitiveIterator.OfLong seeds, long wanted, int mostFailures) {
    return operations < wanted && failures.size() < mostFailures && seeds.hasNext()
        ? OptionalLong.of(seeds.nextLong())
        : OptionalLong.empty();
  }

  private void run(long seed) throws InterruptedException {
    SEED.set(seed);
    Program program = new Program(seed);
    program.run();
    AssertionError failure = program.verdict.failure();
    if (failure == null) {
      count(program);
    } else {
      fail(seed, failure.getMessage(), program.toString(), failure);
    }
  }

  private void died(Thread thread, Throwable thrown) {
    Long seed = SEED.get();
    fail(seed == null ? -1 : seed, thread.getName() + " died of " + thrown, "", thrown);
  }

  private synchronized void count(Program program) {
    programs++;
    operations += program.operations();
    losses += program.machine.isLost() ? 1 : 0;
    for (Site site : Site.values()) {
      faults.merge(site, program.faults.hits(site), Long::sum);
    }
    for (Actor actor : program.actors) {
      emptySteps += actor.emptySteps;
      actor.operationsByStep.forEach(
          (step, count) -> operationsByStep.merge(step, count, Long::sum));
    }
  }

  private synchronized void fail(long seed, String finding, String details, Throwable cause) {
    AssertionError failure =
        new AssertionError(
            "Seed %d failed: %s\nRepeat it with: scripts/simulate --seed %d\n%s"
                .formatted(seed, finding, seed, details),
            cause);
    if (failures.putIfAbsent(seed, failure) == null) {
      failure.printStackTrace(System.err);
    }
  }

  /** Each says how to repeat it. */
  synchronized List<AssertionError> failures() {
    return List.copyOf(failures.values());
  }

  synchronized long faultsAt(Site site) {
    return faults.getOrDefault(site, 0L);
  }

  synchronized long operationsOf(Actor.Step step) {
    return operationsByStep.getOrDefault(step, 0L);
  }

  @Override
  public synchronized String toString() {
    double seconds = (System.nanoTime() - startNanos) / 1e9;
    return ("%d operations in %d programs passed in %.0f s, %.0f a second, with %d faults, and the"
            + " devices lost in %d programs; %d empty steps are not counted; seeds that failed: %s")
        .formatted(
            operations,
            programs,
            seconds,
            operations / seconds,
            faults.values().stream().mapToLong(Long::longValue).sum(),
            losses,
            emptySteps,
            failures.isEmpty() ? "none" : failures.keySet());
  }

  /** Takes nothing for the quick run, {@code OPERATIONS [FIRST_SEED]}, or {@code --seed SEED}. */
  public static void main(String[] arguments) throws InterruptedException {
    Simulation simulation = new Simulation();
    try {
      if (arguments.length == 0) {
        simulation.runQuickly();
      } else if (arguments.length == 2 && arguments[0].equals("--seed")) {
        // The threads' timing differs from run to run, and a failure may depend on it.
        long seed = Long.parseLong(arguments[1]);
        simulation.run(LongStream.generate(() -> seed).limit(MOST_REPEATS), Long.MAX_VALUE, 1);
      } else {
        simulation.run(
            from(arguments.length > 1 ? Long.parseLong(arguments[1]) : 0),
            Long.parseLong(arguments[0]),
            MOST_FAILURES);
      }
    } catch (NumberFormatException _) {
      System.err.println(
          "Usage: scripts/simulate [OPERATIONS [FIRST_SEED] | --seed SEED], in digits");
      System.exit(2);
    }
    System.out.println("Operations: " + simulation.operationsByStep);
    System.out.println("Faults: " + simulation.faults);
    for (AssertionError failure : simulation.failures()) {
      System.out.println(failure.getMessage().lines().findFirst().orElseThrow());
    }
    System.out.println(simulation);
    System.exit(simulation.failures().isEmpty() ? 0 : 1);
  }
}
