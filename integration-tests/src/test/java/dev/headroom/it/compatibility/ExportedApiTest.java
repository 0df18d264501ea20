package dev.headroom.it.compatibility;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.it.support.Reactor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Programs compiled against the recorded API must keep working. */
class ExportedApiTest {
  static Stream<Path> modules() {
    return Reactor.modules().stream()
        .filter(module -> Files.exists(module.resolve("src/main/java/module-info.java")))
        .filter(module -> !module.endsWith("cli"));
  }

  @ParameterizedTest
  @MethodSource("modules")
  void exportsAreAsRecorded(Path module) throws IOException {
    assumeTrue(
        !module.endsWith("backend-tornado") || System.getenv("TORNADOVM_HOME") != null,
        "it is built only with TornadoVM's SDK");
    compare(Promises.named(Reactor.artifactId(module)), Signatures.of(Reactor.jarOf(module)));
  }

  @Test
  void removingAMethodOrRequiringANewOneIsCaught(@TempDir Path folder) throws IOException {
    Path api =
        Reactor.modules().stream().filter(module -> module.endsWith("api")).findAny().orElseThrow();
    Set<String> current = Signatures.of(Reactor.jarOf(api));
    String method = "dev.headroom.api.Backend: abstract String name()";
    assertThat(current).contains(method);
    List<String> without = current.stream().filter(line -> !line.equals(method)).toList();

    Promises with = new Promises(Files.write(folder.resolve("with"), current));
    assertThatThrownBy(() -> compare(with, without)).hasMessageContainingAll("Gone", method);
    Promises before = new Promises(Files.write(folder.resolve("before"), without));
    assertThatThrownBy(() -> compare(before, current)).hasMessageContainingAll("required", method);
  }

  private static void compare(Promises promises, Collection<String> current) throws IOException {
    Set<String> recorded = promises.lines();
    promises.compareWith(current, line -> Signatures.bindsImplementers(line, recorded));
  }
}
