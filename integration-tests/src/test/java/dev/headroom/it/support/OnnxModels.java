package dev.headroom.it.support;

import dev.headroom.cli.HubCache;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Optional;

/** ONNX files for tests. */
public final class OnnxModels {
  private static final String MINI_LM = "Xenova/all-MiniLM-L6-v2";

  /** One node, {@code y = Neg(x)}, on floats of any shape. */
  private static final String NEGATION =
      "0808"
          + "3a26"
          + "0a0b0a017812017922034e6567"
          + "120167"
          + "5a090a017812040a020801"
          + "62090a017912040a020801"
          + "42021011";

  private OnnxModels() {}

  public static Path negation(Path folder) throws IOException {
    return Files.write(folder.resolve("negation.onnx"), HexFormat.of().parseHex(NEGATION));
  }

  /** A file of a published encoder. Skips the test if the hub's cache lacks it. */
  public static Path miniLm(String name) {
    String path = "onnx/" + name;
    Optional<Path> file = HubCache.of(System.getenv()).file(MINI_LM, path);
    Prerequisites.require(file.isPresent(), "it needs: hf download %s %s".formatted(MINI_LM, path));
    return file.orElseThrow();
  }
}
