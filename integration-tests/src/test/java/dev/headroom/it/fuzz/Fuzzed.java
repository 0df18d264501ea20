package dev.headroom.it.fuzz;

import java.io.IOException;
import java.nio.file.Path;

/** What Jazzer calls, in the JVM that {@link LongRun} starts for one parser. */
public final class Fuzzed {
  private static Target target;
  private static long accepted;

  private Fuzzed() {}

  /** The arguments are the parser's name, and an empty folder. */
  public static void fuzzerInitialize(String[] arguments) throws IOException {
    target = Parser.named(arguments[0]).open(Path.of(arguments[1]));
  }

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    accepted += target.takes(input) ? 1 : 0;
  }

  public static void fuzzerTearDown() {
    long seconds = Java.cpuTime().toSeconds();
    System.err.printf("stat::accepted: %d%nstat::cpu_seconds: %d%n", accepted, seconds);
  }
}
