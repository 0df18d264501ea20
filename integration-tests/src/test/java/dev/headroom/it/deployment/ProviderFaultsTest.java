package dev.headroom.it.deployment;

import static dev.headroom.it.deployment.FaultyPlugin.className;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import java.io.File;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Providers that clash, are missing or fail to load leave the others working. */
@Tag("long")
class ProviderFaultsTest {
  static final String COMMAND = "dev.headroom.cli/dev.headroom.cli.Main";

  private static Path folder;
  private static Path plugin;
  private static Outside outside;

  @BeforeAll
  static void buildPlugin(@TempDir Path home) throws IOException {
    folder = home;
    outside = new Outside(home);
    FaultyPlugin.build(home);
    plugin = home.resolve("faulty.jar");
  }

  @Test
  void everySpiIsTestedHere() {
    ModuleFinder runtime = ModuleFinder.of(Reactor.locationOf(Headroom.class));
    assertThat(runtime.find("dev.headroom").orElseThrow().descriptor().uses())
        .containsExactlyInAnyOrderElementsOf(
            Lookups.ALL.stream().map(spi -> spi.type().getName()).toList());
  }

  @Test
  void aFoundBackendForwardsEveryMethod() {
    Class<?> found = Headroom.backend("host").getClass();
    assertThat(Backend.class.getMethods())
        .filteredOn(method -> !Modifier.isStatic(method.getModifiers()))
        .allSatisfy(
            method ->
                assertThat(
                        found
                            .getMethod(method.getName(), method.getParameterTypes())
                            .getDeclaringClass())
                    .isEqualTo(found));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theApiListsWhatIsThere(boolean onModulePath) {
    Map<String, String> outcomes = lookUp(onModulePath, Reactor.commandJars(), plugin);
    for (Lookups.Spi spi : Lookups.ALL) {
      Class<?> type = spi.type();
      String kind = type.getSimpleName() + " ";
      assertThat(outcomes).containsEntry(kind + spi.builtIn(), Lookups.FOUND);
      assertThat(outcomes.get(kind + Lookups.TWIN))
          .contains("More than one", className(type, "Castor"), className(type, "Pollux"))
          .contains(spi.builtIn());
      assertThat(outcomes.get(kind + Lookups.UNKNOWN))
          .contains("named 'nowhere'; choose from", spi.builtIn(), "stub")
          .contains(className(type, "Absent"), "$Parent", className(type, "Nameless"))
          .contains("constructor broke", "initialiser broke", "name broke");
    }
    assertThat(outcomes)
        .containsEntry("the default backend", Lookups.FOUND)
        .containsEntry("the launched job", Lookups.FOUND);
    assertThat(outcomes.get("the stub backend"))
        .contains("BackendUnavailableException", "availability broke");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void devicesShowsWhatFailedToLoad(boolean onModulePath) throws IOException {
    Child child =
        onModulePath
            ? Child.java(folder, "-p", Child.path(Reactor.commandJars(), plugin), "-m", COMMAND)
            : outside.headroom().with("HEADROOM_PLUGINS", plugin);
    List<JsonObject> backends =
        child.words("devices --json").run().json().getAsJsonArray("backends").asList().stream()
            .map(JsonElement::getAsJsonObject)
            .toList();
    assertThat(backends)
        .filteredOn(backend -> backend.get("available").getAsBoolean())
        .extracting(backend -> backend.get("name").getAsString())
        .contains("host")
        .doesNotContain("twin", "stub");
    assertThat(backends)
        .extracting(backend -> backend.get("name").getAsString() + ": " + backend.get("reason"))
        .anyMatch(line -> line.matches("twin: .*Castor and .*Pollux.*"))
        .anyMatch(line -> line.matches("stub: .*availability broke.*"))
        .anyMatch(line -> line.matches(".*Initialiser: .*failed to load.*initialiser broke.*"))
        .anyMatch(line -> line.matches(".*failed to load.*Absent.*"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"--backend twin", "--backend twin --threads 1", "--codec nowhere"})
  void aBadNameIsOneLineAndStatusTwo(String option) throws IOException {
    Run run = train().words(option).with("HEADROOM_PLUGINS", plugin).run();
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).hasLineCount(1).contains("choose from");
  }

  @Test
  void trainingCarriesOnBesideUnusablePlugins() throws IOException {
    Path plugins = Files.createDirectory(folder.resolve("my plugins"));
    Files.writeString(plugins.resolve("cut short.JAR"), "PK");
    Files.copy(folder.resolve("module-only.jar"), plugins.resolve("module-only.jar"));
    assertThat(train().with("HEADROOM_PLUGINS", plugin + "::" + plugins).succeed())
        .contains("step 1/1", "cut short.JAR is not a readable jar")
        .contains("Add META-INF/services/dev.headroom.codec.Codec");
  }

  @ParameterizedTest
  @CsvSource({
    "true, backend-opencl, '[cuda, host]'",
    "false, backend-cuda, '[host, opencl]'",
    "false, jocl-, 'cuda, host'"
  })
  void leavingAJarOutRemovesOnlyItsBackend(boolean onModulePath, String jar, String left) {
    List<Path> rest =
        Reactor.commandJars().stream()
            .filter(
                each -> !each.getFileName().toString().matches(".*(tornado|%s).*".formatted(jar)))
            .toList();
    Map<String, String> outcomes = lookUp(onModulePath, rest);
    assertThat(outcomes.get("backends")).contains(left);
    assertThat(outcomes).containsEntry("the default backend", Lookups.FOUND);
  }

  private static Map<String, String> lookUp(boolean onModulePath, List<Path> jars, Path... more) {
    String path = Child.path(jars, more);
    Path program = Reactor.locationOf(Lookups.class);
    Child child =
        onModulePath
            ? Child.java(folder, "-p", path, "--add-modules=dev.headroom", "-cp", program)
            : Child.java(folder, "-cp", path + File.pathSeparator + program);
    Run run = child.words(Lookups.class.getName()).run();
    assertThat(run.status()).as(run.err()).isZero();
    return run.out()
        .lines()
        .map(line -> line.split("=", 2))
        .collect(Collectors.toMap(parts -> parts[0], parts -> parts[1]));
  }

  private static Child train() throws IOException {
    return outside
        .headroom("train", Run.TEXT)
        .words("--layers 1 --width 8 --heads 1 --context 4 --steps 1");
  }
}
