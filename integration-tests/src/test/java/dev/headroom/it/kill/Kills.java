package dev.headroom.it.kill;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * Kills runs of {@code train} while they spill and save, and checks what each kill leaves. A series
 * of kills shares a folder, in which each run carries on from whatever the last one left.
 */
final class Kills {
  /** Where one series' kills are aimed, in a random order. */
  private static final List<Phase> AIMS =
      List.of(
          Phase.SPILLING,
          Phase.SPILLING,
          Phase.SPILLING,
          Phase.WEIGHTS,
          Phase.WEIGHTS,
          Phase.STATE,
          Phase.STATE,
          Phase.SUBFOLDER,
          Phase.SUBFOLDER,
          Phase.SWITCHED);

  /** So many of a series' kills meet a folder without a save, unless one lets a save through. */
  private static final int FIRST_SAVE_KILLS = 3;

  private static final int MOST_RANKS = 3;

  /** From so many kills on, each aim must have been hit. */
  private static final int ENOUGH_TO_HIT_ALL = 50;

  private static final Duration LOOK_INTERVAL = Duration.ofNanos(100_000);
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  /** Where a kill fell, which is not always where it was aimed. */
  record Kill(Phase phase, int ranks, boolean inFirstSave) {}

  final List<Kill> kills = new ArrayList<>();

  private final Path scratch;
  private final Path text;
  private final Path spillFolder;
  private final Random random;
  private final Map<Integer, Training> trainings = new HashMap<>();

  /** How long each phase took when it was last seen whole. */
  private final Map<Phase, Long> nanos = new EnumMap<>(Phase.class);

  Kills(Path scratch, Path text, long seed) throws IOException {
    this.scratch = scratch;
    this.text = text;
    spillFolder = Files.createDirectories(scratch.resolve("spill"));
    random = new Random(seed);
  }

  /** The arguments are an empty folder, the text to train on, the number of kills and the seed. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    if (!arguments[2].matches("[1-9]\\d{0,8}") || !arguments[3].matches("\\d{1,18}")) {
      System.err.println("Usage: scripts/kill-test [COUNT [SEED]]");
      System.exit(2);
    }
    int count = Integer.parseInt(arguments[2]);
    Kills run =
        new Kills(Path.of(arguments[0]), Path.of(arguments[1]), Long.parseLong(arguments[3]));
    for (int series = 0; run.kills.size() < count; series++) {
      List<Phase> aims = new ArrayList<>(AIMS);
      Collections.shuffle(aims, run.random);
      run.series(
          1 + series % MOST_RANKS,
          aims.subList(0, Math.min(aims.size(), count - run.kills.size())),
          FIRST_SAVE_KILLS);
    }
    run.printCounts();
    List<Phase> hit = run.kills.stream().map(Kill::phase).toList();
    if (count >= ENOUGH_TO_HIT_ALL && !hit.containsAll(AIMS)) {
      System.out.println(
          "FAILED: some phase met no kill. TMPDIR must be on a disk, where writes block.");
      System.exit(1);
    }
    System.out.printf(
        "After each of %d kills, the run went on exactly, and no spill file stayed.%n", count);
  }

  void series(int ranks, List<Phase> aims, int firstSaveKills)
      throws IOException, InterruptedException {
    Training training =
        trainings.computeIfAbsent(
            ranks, _ -> new Training(text, spillFolder, ranks, Training.STEPS * (aims.size() + 3)));
    Folder folder = new Folder(scratch.resolve("save-" + kills.size()));
    int saved = 0;
    try {
      for (int i = 0; i < aims.size(); i++) {
        if (i == firstSaveKills && saved == 0) {
          saved = finish(training, folder);
        }
        Phase phase = kill(training, folder, saved + Training.STEPS, aims.get(i));
        kills.add(new Kill(phase, ranks, saved == 0));
        System.out.printf(
            "kill %3d, %d ranks, after step %2d: %s%n",
            kills.size(), ranks, saved, phase.description);
        requireNoSpillFile();
        folder.requireFewLeftovers();
        int expected = phase.isBefore(Phase.SWITCHED) ? saved : saved + Training.STEPS;
        saved = training.tryResuming(folder);
        if (saved != expected) {
          throw new AssertionError("the folder resumes step %d, not %d".formatted(saved, expected));
        }
      }
      finish(training, folder);
      training.tryResuming(folder);
    } catch (AssertionError e) {
      throw new AssertionError("Kill %d failed: %s".formatted(kills.size(), e.getMessage()), e);
    }
  }

  private int finish(Training training, Folder folder) throws IOException {
    int saved = training.finish(folder) + Training.STEPS;
    folder.requireOnlyTheSaveOf(saved);
    requireNoSpillFile();
    return saved;
  }

  /** Waits for a phase to begin, then for a random share of its length, and kills. */
  private Phase kill(Training training, Folder folder, int lastStep, Phase aim)
      throws IOException, InterruptedException {
    Phase awaited = aim == Phase.SPILLING ? Phase.TRAINING : aim;
    long delay = (long) (random.nextDouble() * nanos.getOrDefault(awaited, 0L));
    try (Victim victim = new Victim(training.saving(folder), folder, lastStep, spillFolder)) {
      Phase phase = Phase.OPENING;
      long began = System.nanoTime();
      boolean spilling = false;
      while (!awaited.isBefore(phase)) {
        long spent = System.nanoTime() - began;
        if (phase == awaited && spent >= delay) {
          spilling = aim == Phase.SPILLING && victim.isWritingSpillFile();
          if (spilling || aim != Phase.SPILLING) {
            break;
          }
        }
        if (spent > PATIENCE.toNanos()) {
          throw new AssertionError("train hangs while " + phase.description);
        }
        LockSupport.parkNanos(LOOK_INTERVAL.toNanos() * (phase == Phase.OPENING ? 50 : 1));
        Phase next = victim.phase();
        if (phase.isBefore(next)) {
          nanos.put(phase, System.nanoTime() - began);
          phase = next;
          began = System.nanoTime();
        }
      }
      Phase fell = victim.kill();
      return spilling && fell == Phase.TRAINING ? Phase.SPILLING : fell;
    }
  }

  private void requireNoSpillFile() throws IOException {
    try (Stream<Path> files = Files.list(spillFolder)) {
      List<Path> left = files.toList();
      if (!left.isEmpty()) {
        throw new AssertionError("a spill file stays: " + left);
      }
    }
  }

  private void printCounts() {
    String row = "%-50s %6s %14s %16s%n";
    System.out.printf(
        "%n" + row, "the kill fell while", "kills", "several ranks", "no save before");
    for (Phase phase : Phase.values()) {
      List<Kill> there = kills.stream().filter(kill -> kill.phase() == phase).toList();
      System.out.printf(
          row,
          phase.description,
          there.size(),
          there.stream().filter(kill -> kill.ranks() > 1).count(),
          there.stream().filter(Kill::inFirstSave).count());
    }
  }
}
