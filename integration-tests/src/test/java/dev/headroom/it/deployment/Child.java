package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A process to start, as a user would from a shell. */
final class Child {
  static final Path JAVA_HOME = Path.of(System.getProperty("java.home"));

  /** These processes live for seconds, too short for the optimising JIT to pay. */
  private static final String QUICK = "-XX:TieredStopAtLevel=1";

  private final ProcessBuilder builder;

  private Child(Path folder, Stream<?> words) {
    builder = new ProcessBuilder(words.map(Object::toString).toList()).directory(folder.toFile());
    builder
        .environment()
        .keySet()
        .removeAll(Set.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "HEADROOM_PLUGINS"));
    with(
        "MAVEN_OPTS",
        QUICK + " -XX:+UseSerialGC " + System.getenv().getOrDefault("MAVEN_OPTS", ""));
    with("HEADROOM_JAVA_OPTIONS", QUICK);
  }

  static Child in(Path folder, Object... words) {
    return new Child(folder, Stream.of(words));
  }

  static Child java(Path folder, Object... arguments) {
    Stream<Object> java = Stream.of(JAVA_HOME.resolve("bin/java"), QUICK, "-XX:+UseSerialGC");
    return new Child(folder, Stream.concat(java, Stream.of(arguments)));
  }

  /** A class path or module path. */
  static String path(List<Path> entries, Path... more) {
    return Stream.concat(entries.stream(), Stream.of(more))
        .map(Path::toString)
        .collect(Collectors.joining(File.pathSeparator));
  }

  Child with(String variable, Object value) {
    builder.environment().put(variable, value.toString());
    return this;
  }

  Child withoutLocale() {
    builder.environment().keySet().removeIf(name -> name.equals("LANG") || name.startsWith("LC_"));
    return this;
  }

  /** Adds arguments, split at spaces. */
  Child words(String words) {
    builder.command(
        Stream.concat(builder.command().stream(), Stream.of(words.split(" ", -1))).toList());
    return this;
  }

  Run run() {
    try {
      Path out = Files.createTempFile("headroom", ".out");
      Path err = Files.createTempFile("headroom", ".err");
      Process process = builder.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
      try {
        return new Run(process.waitFor(), Files.readString(out), Files.readString(err));
      } finally {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
        Files.delete(out);
        Files.delete(err);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new AssertionError("Interrupted in " + builder.command(), e);
    }
  }

  /** Runs it, expects success, and returns both of its outputs. */
  String succeed() {
    Run run = run();
    String output = run.out() + run.err();
    assertThat(run.status()).as("%s:%n%s", builder.command(), output).isZero();
    return output;
  }
}
