package dev.headroom.it.osgi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import dev.headroom.it.osgi.launch.Bundles;
import dev.headroom.it.osgi.launch.InFelix;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.osgi.framework.Bundle;
import org.osgi.framework.Version;
import org.osgi.framework.launch.Framework;
import org.osgi.framework.namespace.PackageNamespace;
import org.osgi.framework.wiring.BundleRevision;
import org.osgi.framework.wiring.BundleWiring;

/** What each library jar says of itself as a bundle, and that Felix agrees. */
class BundleHeadersTest {
  private static final String PACKAGE = PackageNamespace.PACKAGE_NAMESPACE;
  private static final Set<String> PROGRAMS =
      Set.of(
          "dev.headroom.cli", "dev.headroom.gpt2", "dev.headroom.llama", "dev.headroom.workload");
  private static final Set<String> BINDINGS =
      Set.of("dev.headroom.osgi.jocl", "dev.headroom.osgi.jcuda");
  private static final Set<String> JDK_PACKAGES =
      ModuleFinder.ofSystem().findAll().stream()
          .flatMap(module -> module.descriptor().packages().stream())
          .collect(Collectors.toUnmodifiableSet());

  private static Framework felix;

  @BeforeAll
  static void installEverything(@TempDir Path storage) throws Exception {
    Map<String, Path> jars = Bundles.jars();
    felix = InFelix.launch(storage);
    for (Map.Entry<String, Path> jar : jars.entrySet()) {
      if (!jar.getKey().matches("org\\.apache\\.felix\\.framework|.*(junit|assertj).*")) {
        felix.getBundleContext().installBundle("reference:" + jar.getValue().toUri());
      }
    }
  }

  @AfterAll
  static void stop() throws Exception {
    if (felix != null) {
      felix.stop();
      felix.waitForStop(0);
    }
  }

  static List<String> libraries() {
    return Bundles.jars().keySet().stream()
        .filter(name -> name.startsWith("dev.headroom") && !PROGRAMS.contains(name))
        .toList();
  }

  @Test
  void noLibraryEscapesTheseChecks() {
    assertThat(libraries())
        .map(name -> name.replace("dev.headroom", ""))
        .contains("", ".api", ".backend.host", ".backend.opencl", ".backend.cuda")
        .contains(".safetensors", ".npy", ".gguf", ".tokenizer", ".zstd")
        .contains(".conformance", ".micrometer", ".mpi", ".onnxruntime", ".osgi");
  }

  @ParameterizedTest
  @MethodSource("libraries")
  void itExportsWhatItsModuleDoesWithVersions(String name) {
    var exports = bundle(name).adapt(BundleRevision.class).getDeclaredCapabilities(PACKAGE);
    assertThat(exports)
        .allSatisfy(
            export ->
                assertThat((Version) export.getAttributes().get("version"))
                    .as("%s", export)
                    .isGreaterThan(Version.emptyVersion));
    if (BINDINGS.contains(name)) {
      assertThat(exports).isNotEmpty();
      return;
    }
    ModuleDescriptor module =
        ModuleFinder.of(Bundles.jars().get(name)).findAll().iterator().next().descriptor();
    assertThat(exports)
        .filteredOn(export -> !export.getDirectives().containsKey("mandatory"))
        .map(export -> (String) export.getAttributes().get(PACKAGE))
        .filteredOn(each -> each.startsWith("dev.headroom"))
        .containsExactlyInAnyOrderElementsOf(
            module.exports().stream()
                .filter(export -> !export.isQualified())
                .map(ModuleDescriptor.Exports::source)
                .toList());
  }

  @ParameterizedTest
  @MethodSource("libraries")
  void itsImportsHaveRanges(String name) {
    for (var wanted : bundle(name).adapt(BundleRevision.class).getDeclaredRequirements(PACKAGE)) {
      String filter = wanted.getDirectives().get("filter");
      String imported = filter.replaceAll(".*package=([^)]*).*", "$1");
      assertThat(imported).doesNotContain("jspecify", "errorprone");
      // The boot layer's packages have no versions.
      if (!JDK_PACKAGES.contains(imported) && !imported.startsWith("uk.ac.manchester.tornado")) {
        assertThat(filter).matches(".*\\(version>=[^)]*\\)\\(!\\(version>=.*");
      }
    }
  }

  @ParameterizedTest
  @MethodSource("libraries")
  void itStartsAndLinksEveryClass(String name) throws Exception {
    Bundle bundle = bundle(name);
    bundle.start();
    assumeFalse(name.endsWith(".tornado"), "its classes need TornadoVM in the boot layer");
    BundleWiring wiring = bundle.adapt(BundleWiring.class);
    int own = BundleWiring.LISTRESOURCES_LOCAL | BundleWiring.LISTRESOURCES_RECURSE;
    var files = wiring.listResources("/dev/headroom", "*.class", own);
    assertThat(files.isEmpty()).isEqualTo(BINDINGS.contains(name));
    for (String file : files) {
      // Reflecting resolves the types in its signatures.
      Class<?> type = bundle.loadClass(file.replace(".class", "").replace('/', '.'));
      assertThat(type.getDeclaredMethods()).isNotNull();
    }
  }

  private static Bundle bundle(String name) {
    return felix.getBundleContext().getBundle("reference:" + Bundles.jars().get(name).toUri());
  }
}
