package dev.headroom.benchmarks;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Objects;
import java.util.function.DoubleSupplier;
import org.jspecify.annotations.Nullable;

/** The standard run in PyTorch, in a process that takes a step whenever it is asked. */
final class TorchPeer implements DoubleSupplier, AutoCloseable {
  private final Process process;
  private final BufferedReader answers;
  private final Writer requests;
  private String name = "PyTorch";

  private TorchPeer(Process process) {
    this.process = process;
    answers = process.inputReader(StandardCharsets.UTF_8);
    requests = process.outputWriter(StandardCharsets.UTF_8);
  }

  /** Starts the peer, or reports why it cannot run and returns null. */
  static @Nullable TorchPeer start(Report report, String python, boolean onCuda, Path text) {
    TorchPeer peer = null;
    try (InputStream script =
        Objects.requireNonNull(TorchPeer.class.getResourceAsStream("/train_peer.py"))) {
      String source = new String(script.readAllBytes(), StandardCharsets.UTF_8);
      peer =
          new TorchPeer(
              new ProcessBuilder(
                      python,
                      "-c",
                      source,
                      text.toString(),
                      "--on-demand",
                      "--device=" + (onCuda ? "cuda" : "cpu"),
                      "--threads=" + StandardRun.THREADS)
                  .redirectErrorStream(true)
                  .start());
      JsonObject greeting = peer.answer();
      peer.name =
          "PyTorch %s on %s"
              .formatted(greeting.get("torch").getAsString(), greeting.get("device").getAsString());
      return peer;
    } catch (IOException e) {
      report.line(
          "PyTorch was not measured (%s); name a Python that has it with --python",
          String.valueOf(e.getMessage()));
      if (peer != null) {
        peer.close();
      }
      return null;
    }
  }

  @Override
  public double getAsDouble() {
    try {
      requests.write("\n");
      requests.flush();
      return answer().get("seconds").getAsDouble();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The next line of JSON. Other lines are warnings, or else the last words of a failure. */
  private JsonObject answer() throws IOException {
    String last = "it printed nothing";
    for (String line = answers.readLine(); line != null; line = answers.readLine()) {
      if (line.startsWith("{")) {
        return JsonParser.parseString(line).getAsJsonObject();
      }
      last = line;
    }
    throw new IOException(last);
  }

  @Override
  public void close() {
    process.destroy();
  }

  @Override
  public String toString() {
    return name;
  }
}
