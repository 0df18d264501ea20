package dev.headroom.it.fuzz;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Tries input at each stated limit and just past it, in a JVM with no more heap than is stated. */
public final class LimitTrials {
  private static final String ROW = "%-38s %12s %9s %9s %9s%n";
  private static final List<Limit> ALL =
      Stream.concat(SmallLimits.ALL.stream(), LargeLimits.ALL.stream()).toList();

  private LimitTrials() {}

  /** Takes a scratch folder. A child also gets the names of its limits. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    Path scratch = Files.createDirectories(Path.of(arguments[0]));
    List<String> names = List.of(arguments).subList(1, arguments.length);
    if (!names.isEmpty()) {
      for (Limit limit : ALL) {
        if (names.contains(limit.name())) {
          tryHere(limit, scratch);
        }
      }
      return;
    }
    System.out.printf(ROW, "limit", "value", "heap MiB", "at, s", "past, s");
    int failures = child(SmallLimits.ALL, scratch).inheritIO().start().waitFor();
    for (Limit limit : LargeLimits.ALL) {
      failures += child(List.of(limit), scratch).inheritIO().start().waitFor();
    }
    System.exit(failures == 0 ? 0 : 1);
  }

  /** A JVM for limits that have the same heap. */
  static ProcessBuilder child(List<Limit> limits, Path scratch) {
    ProcessBuilder child = new ProcessBuilder(Java.command(limits.getFirst().heapMebibytes()));
    child.command().addAll(List.of(LimitTrials.class.getName(), scratch.toString()));
    limits.forEach(limit -> child.command().add(limit.name()));
    return child;
  }

  private static void tryHere(Limit limit, Path scratch) throws IOException {
    System.out.printf(
        ROW,
        limit.name(),
        limit.value(),
        limit.heapMebibytes(),
        seconds(limit, scratch, true),
        limit.isEnforced() ? seconds(limit, scratch, false) : "");
  }

  /** Of the processor, and with the writing of the input. */
  private static String seconds(Limit limit, Path scratch, boolean isWithin) throws IOException {
    Path folder = Files.createTempDirectory(scratch, "limit");
    Duration before = Java.cpuTime();
    try {
      long size = limit.value() + (isWithin ? 0 : 1);
      Oracle.requireEqual(
          isWithin, limit.trial().accepts(folder, size), limit.name() + ", accepting " + size);
      return "%.1f".formatted(Java.cpuTime().minus(before).toMillis() / 1e3);
    } finally {
      ModelFiles.remove(folder);
    }
  }
}
