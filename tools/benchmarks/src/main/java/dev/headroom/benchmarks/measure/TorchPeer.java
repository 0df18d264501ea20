package dev.headroom.benchmarks.measure;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.api.DeviceInfo;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.DoubleSupplier;
import org.jspecify.annotations.Nullable;

/**
 * PyTorch, in a process that works only when it is asked and times itself. Requests and answers are
 * lines of JSON.
 */
public final class TorchPeer implements AutoCloseable {
  private static final int EXIT_SECONDS = 30;

  private final Process process;
  private final BufferedReader answers;
  private final Writer requests;

  private TorchPeer(Process process) {
    this.process = process;
    answers = process.inputReader(StandardCharsets.UTF_8);
    requests = process.outputWriter(StandardCharsets.UTF_8);
  }

  /**
   * Starts one of this jar's scripts, or notes why it cannot run and returns null.
   *
   * @param device what Headroom is measured on
   * @param label names the peer in notes
   */
  public static @Nullable TorchPeer start(
      Trial trial, DeviceInfo device, String label, String script, String... arguments) {
    TorchPeer peer = null;
    try (InputStream source =
        Objects.requireNonNull(TorchPeer.class.getResourceAsStream("/" + script))) {
      List<String> command = new ArrayList<>(List.of(trial.options().python(), "-c"));
      command.add(new String(source.readAllBytes(), StandardCharsets.UTF_8));
      command.addAll(List.of(arguments));
      ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
      if (device.backend().equals("cuda")) {
        showOnly(device.index(), builder.environment());
      }
      peer = new TorchPeer(builder.start());
      JsonObject greeting = peer.answer();
      trial.note(
          "%s: version %s%s, on %s",
          label,
          greeting.has("accelerate")
              ? greeting.get("accelerate").getAsString() + " with PyTorch "
              : "",
          greeting.get("torch").getAsString(),
          greeting.get("device").getAsString());
      return peer;
    } catch (IOException e) {
      trial.unmeasured(
          label, "%s (--python is %s)".formatted(e.getMessage(), trial.options().python()));
      if (peer != null) {
        peer.close();
      }
      return null;
    }
  }

  /** The scripts use the first GPU that they see. An index counts among those that are visible. */
  private static void showOnly(int index, Map<String, String> environment) {
    environment.compute(
        "CUDA_VISIBLE_DEVICES",
        (_, visible) -> visible == null ? Integer.toString(index) : visible.split(",", -1)[index]);
  }

  public JsonObject ask(Map<String, ?> request) {
    try {
      requests.write(new Gson().toJson(request) + "\n");
      requests.flush();
      return answer();
    } catch (IOException e) {
      throw new UncheckedIOException("PyTorch failed: " + e.getMessage(), e);
    }
  }

  /** A contestant that makes the same request each time. */
  public DoubleSupplier timed(Map<String, ?> request) {
    return () -> ask(request).get("seconds").getAsDouble();
  }

  /** The next line of JSON. Other lines are warnings, or else the last words of a failure. */
  private JsonObject answer() throws IOException {
    String last = "it printed nothing";
    for (String line = answers.readLine(); line != null; line = answers.readLine()) {
      if (line.startsWith("{\"")) {
        return JsonParser.parseString(line).getAsJsonObject();
      }
      last = line.isBlank() ? last : line;
    }
    throw new IOException(last);
  }

  /** Waits for the process to go, so that the next benchmark has its memory. */
  @Override
  public void close() {
    process.destroy();
    process.onExit().completeOnTimeout(process, EXIT_SECONDS, TimeUnit.SECONDS).join();
  }
}
