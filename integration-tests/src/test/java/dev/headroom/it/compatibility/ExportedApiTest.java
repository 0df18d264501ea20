package dev.headroom.it.compatibility;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.it.manual.Manual;
import dev.headroom.it.support.Reactor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Programs that follow a release's user docs must keep working. */
class ExportedApiTest {
  private static final Map<Path, List<Declaration>> declarations = new HashMap<>();
  private static ShownApi shown;

  static List<Path> modules() {
    return Reactor.modules().stream()
        .filter(module -> Files.exists(module.resolve("src/main/java/module-info.java")))
        .filter(module -> !module.endsWith("cli"))
        .toList();
  }

  @BeforeAll
  static void readTheBuildAndTheDocs() throws IOException {
    for (Path module : modules()) {
      // The record stands in for a jar that is not built, so that its page's names still resolve.
      declarations.put(
          module,
          isBuilt(module)
              ? Signatures.of(Reactor.jarOf(module), module.resolve("src/main/java"))
              : promisesOf(module).lines().stream().map(Declaration::parse).toList());
    }
    Exports exports = new Exports(declarations.values().stream().flatMap(List::stream).toList());
    shown = new ShownApi(exports, Manual.userDocs());
  }

  @ParameterizedTest
  @MethodSource("modules")
  void whatTheDocsShowIsAsRecorded(Path module) throws IOException {
    assumeTrue(isBuilt(module), "it is built only with TornadoVM's SDK");
    shown.check(promisesOf(module), Objects.requireNonNull(declarations.get(module)));
  }

  private static boolean isBuilt(Path module) {
    return !module.endsWith("backend-tornado") || System.getenv("TORNADOVM_HOME") != null;
  }

  private static Promises promisesOf(Path module) {
    return Promises.named(Reactor.artifactId(module));
  }
}
