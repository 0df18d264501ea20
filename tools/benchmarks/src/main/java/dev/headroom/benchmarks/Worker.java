package dev.headroom.benchmarks;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.TypeAdapter;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import com.google.gson.stream.JsonWriter;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Message;
import dev.headroom.benchmarks.measure.Trial;
import java.io.BufferedReader;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A benchmark's own JVM, since benchmarks that share one share its compiler's profiles. It prints
 * each message as a marked line of JSON, which passes through an MPI launcher too.
 */
final class Worker {
  static final String OPTION = "--worker";

  static final Gson GSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .registerTypeAdapter(double.class, new FiniteOrNull())
          .registerTypeAdapter(Double.class, new FiniteOrNull().nullSafe())
          .serializeNulls()
          .create();

  private static final String MARK = "@benchmark ";

  /** What a JVM says of the flags that it was given. */
  private static final Pattern NOISE =
      Pattern.compile(
          "WARNING: Using incubator modules.*|\\d+ compiler directives added|(NOTE: )?Picked up .*|\\s*");

  /** For a process to end, or its pipes to empty, which one left behind could hold open. */
  private static final Duration GRACE = Duration.ofSeconds(5);

  private final Consumer<Message> listener;
  private volatile String lastWords = "";

  private Worker(Consumer<Message> listener) {
    this.listener = listener;
  }

  /** Runs a benchmark in this JVM. Its last message says how it ended. */
  static boolean runHere(Benchmark benchmark, Trial trial, Consumer<Message> listener) {
    try {
      benchmark.body().run(trial);
      listener.accept(Message.of(Message.Kind.DONE, ""));
    } catch (CannotRunException e) {
      listener.accept(Message.of(Message.Kind.SKIPPED, String.valueOf(e.getMessage())));
    } catch (IOException | RuntimeException | LinkageError | OutOfMemoryError e) {
      if (Boolean.getBoolean("headroom.debug")) {
        System.getLogger(Worker.class.getName()).log(System.Logger.Level.ERROR, "Failed", e);
      }
      String reason = e instanceof RuntimeException ? e.getMessage() : null;
      listener.accept(
          Message.of(Message.Kind.FAILED, Objects.requireNonNullElse(reason, e.toString())));
      return false;
    }
    return true;
  }

  /** Passes a message to the command that started this JVM. */
  static void send(Message message) {
    System.out.writeBytes((MARK + GSON.toJson(message) + "\n").getBytes(StandardCharsets.UTF_8));
    System.out.flush();
  }

  /** Runs a benchmark in a new JVM with this one's flags and the command's arguments. */
  static void fork(
      String id,
      Variant variant,
      List<String> arguments,
      Duration limit,
      Consumer<Message> listener)
      throws InterruptedException {
    List<String> flags =
        ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
            // That descriptor is not inherited.
            .filter(flag -> !flag.startsWith("-Dheadroom.stderr="))
            .toList();
    List<String> command = new ArrayList<>(variant.launcher());
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(variant.flags().apply(flags));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), Main.class.getName()));
    command.add(OPTION + "=" + id);
    command.addAll(arguments);
    try {
      new Worker(listener).watch(new ProcessBuilder(command).start(), limit);
    } catch (IOException e) {
      listener.accept(Message.of(Message.Kind.FAILED, e.toString()));
    }
  }

  private void watch(Process process, Duration limit) throws InterruptedException {
    Thread stopper = new Thread(() -> stop(process));
    Runtime.getRuntime().addShutdownHook(stopper);
    List<Thread> readers =
        Stream.of(
                process.inputReader(StandardCharsets.UTF_8),
                process.errorReader(StandardCharsets.UTF_8))
            .map(lines -> Thread.ofPlatform().daemon().start(() -> read(lines)))
            .toList();
    boolean ended = process.waitFor(limit.toMillis(), TimeUnit.MILLISECONDS);
    if (!ended) {
      stop(process);
    }
    for (Thread reader : readers) {
      reader.join(GRACE);
    }
    try {
      Runtime.getRuntime().removeShutdownHook(stopper);
    } catch (IllegalStateException _) {
      // After Ctrl-C there is nothing to report or start, and the JVM ends when the hook does.
      Thread.currentThread().join();
    }
    if (!ended) {
      listener.accept(
          Message.of(Message.Kind.FAILED, "It was stopped at the time limit; raise --time-limit"));
    } else if (process.exitValue() != 0) {
      String reason = "Its process ended with status " + process.exitValue();
      listener.accept(
          Message.of(
              Message.Kind.FAILED, lastWords.isEmpty() ? reason : reason + ": " + lastWords));
    }
  }

  private void read(BufferedReader lines) {
    try (lines) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        if (line.startsWith(MARK)) {
          listener.accept(GSON.fromJson(line.substring(MARK.length()), Message.class));
        } else if (!NOISE.matcher(line).matches()) {
          lastWords = line;
          System.err.println(line);
        }
      }
    } catch (IOException e) {
      lastWords = e.toString();
    }
  }

  private static void stop(Process process) {
    List<ProcessHandle> helpers = process.descendants().toList();
    // Asked first, so that it removes its files.
    process.toHandle().destroy();
    process.onExit().completeOnTimeout(process, GRACE.toSeconds(), TimeUnit.SECONDS).join();
    process.toHandle().destroyForcibly();
    helpers.forEach(ProcessHandle::destroyForcibly);
  }

  /** JSON has no NaN and no infinity. */
  private static final class FiniteOrNull extends TypeAdapter<Double> {
    @Override
    public void write(JsonWriter out, Double value) throws IOException {
      out.value(Double.isFinite(value) ? value : null);
    }

    @Override
    public Double read(JsonReader in) throws IOException {
      if (in.peek() != JsonToken.NULL) {
        return in.nextDouble();
      }
      in.nextNull();
      return Double.NaN;
    }
  }
}
