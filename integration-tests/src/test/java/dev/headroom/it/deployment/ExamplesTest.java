package dev.headroom.it.deployment;

import static dev.headroom.it.support.Run.TEXT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.it.cuda.StandInLibrary;
import dev.headroom.it.osgi.tour.Tour;
import dev.headroom.it.support.OnnxModels;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import dev.headroom.npy.Npy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Builds and runs each example as its README says, from a copy outside the checkout. */
@Tag("long")
class ExamplesTest {
  private static final Path EXAMPLES = Run.ROOT.resolve("examples");
  private static final String RUN = "package exec:exec";
  private static final String GATHER_JARS =
      " org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
          + " -DincludeScope=runtime";
  private static final String COMPUTED = "Computed 32 MiB correctly in 4 MiB.";
  private static final String NATIVE_ACCESS = "--enable-native-access=ALL-UNNAMED";

  private static Outside outside;

  @TempDir Path folder;

  @BeforeAll
  static void moveOut(@TempDir Path home) {
    outside = new Outside(home);
  }

  @AfterAll
  static void unlink() throws IOException {
    if (outside != null) {
      outside.unlink();
    }
  }

  @Test
  void everyExampleIsTestedHere() throws IOException {
    assertThat(Outside.list(EXAMPLES))
        .filteredOn(Files::isDirectory)
        .extracting(example -> example.getFileName().toString())
        .isSubsetOf(
            "first", "jocl", "jcuda", "plugin", "felix", "tornado", "blur", "product", "onnx");
  }

  @Test
  void theFirstProgramAndTheSmallestBackendAreShort() throws IOException {
    assertThat(Files.readAllLines(EXAMPLES.resolve("first/src/main/java/First.java")))
        .hasSizeLessThan(20);
    Path backend = EXAMPLES.resolve("plugin/src/main/java/com/example/plugin/HeapBackend.java");
    assertThat(Files.readAllLines(backend)).hasSizeLessThan(200);
  }

  @Test
  void theFirstProgramRunsAndWithoutABackendSaysWhatToAdd() throws IOException {
    Path project = outside.copyExample("first", "first");
    assertThat(outside.maven(project, RUN + GATHER_JARS).succeed())
        .contains("Row 3 holds 3.", "7 MiB from it");

    List<Path> rest = jarsOf(project).stream().filter(jar -> !isNamed(jar, "backend-")).toList();
    Run run = Child.java(project, "-cp", Child.path(rest), "First").run();
    assertThat(run.status()).isOne();
    assertThat(run.err()).contains("No backend has a device", "Add headroom-backend-host");
  }

  @Test
  void aJoclKernelRunsInItsOwnContextOnBothPaths() throws IOException {
    Run.requireBackend("opencl");
    Path project = outside.copyExample("jocl", "jocl");
    assertThat(outside.maven(project, RUN + GATHER_JARS).succeed())
        .contains(COMPUTED)
        .doesNotContain("restricted method");
    String path = Child.path(jarsOf(project));
    assertThat(Child.java(project, NATIVE_ACCESS, "-cp", path, "com.example.jocl.Main").succeed())
        .contains(COMPUTED);
  }

  @Test
  void aFileIsBlurredInPlaceInSlabsAndInBlocks() throws IOException {
    Run.requireBackend("opencl");
    Path project = outside.copyExample("blur", "blur");
    assertThat(outside.maven(project, RUN + GATHER_JARS).succeed())
        .contains(COMPUTED, "tiles of [4, 256, 256]")
        .doesNotContain("restricted method");
    String path = Child.path(jarsOf(project));
    assertThat(
            Child.java(project, NATIVE_ACCESS, "-cp", path, "com.example.blur.Main", "1MiB")
                .succeed())
        .contains("Computed 32 MiB correctly in 1 MiB.", "tiles of [19, 16, 256]");
  }

  @Test
  void clBlastMultipliesBlocksWithLeasedScratchMemory() throws IOException {
    Run.requireBackend("opencl");
    Prerequisites.requireClBlast();
    assertThat(outside.maven(outside.copyExample("product", "product"), RUN).succeed())
        .contains("Computed 40.49 MiB correctly in 12 MiB.");
  }

  @Test
  void onnxSessionsTakeTurnsOnTheModulePath() throws IOException {
    Path model = OnnxModels.miniLm("model.onnx");
    Path project = outside.copyExample("onnx", "onnx");
    Files.createSymbolicLink(project.resolve("model.onnx"), model);

    assertThat(outside.maven(project, RUN).succeed())
        .contains(
            "the device budget of 100 MiB could not hold",
            "Ran 258.27 MiB of models correctly in 100 MiB.")
        .doesNotContain("restricted method");
  }

  @Test
  void aBundleKeepsItsTensorsAcrossARestartOfItsBackendInFelix() throws IOException {
    assertThat(outside.maven(outside.copyExample("felix", "felix"), RUN).succeed())
        .contains("Computed 8 MiB correctly in 1 MiB, across a restart of the backend.")
        .doesNotContain("WARNING: dev.headroom", "SEVERE");
  }

  @Test
  void aJcudaKernelRunsOnTheStandInDriver() throws IOException {
    Path project = outside.copyExample("jcuda", "jcuda");
    assertComputesOnTheStandIn(outside.maven(project, RUN + GATHER_JARS));

    // Left to itself the stand-in runs no kernel, which the example must notice.
    Run idle = jcudaOnTheClassPath(project).with("LD_LIBRARY_PATH", StandInLibrary.folder()).run();
    assertThat(idle.status()).isOne();
    assertThat(idle.err()).contains("Element 0 is 0");
  }

  @Test
  void aProgramMayBringItsOwnJcudaAndNativesAndCallThemFirst() throws IOException {
    Path project = outside.copyExample("jcuda", "own-jcuda");
    replace(
        project.resolve("pom.xml"),
        "\n  <dependencies>",
        """
        <dependencies>
          <dependency>
            <groupId>org.jcuda</groupId><artifactId>jcuda</artifactId><version>12.6.0</version>
          </dependency>
        """);
    replace(
        project.resolve("src/main/java/com/example/jcuda/Main.java"),
        "main(String[] arguments) {",
        "main(String[] arguments) { if (arguments.length > 0) cuInit(0);");
    assertComputesOnTheStandIn(outside.maven(project, RUN + GATHER_JARS));
    assertThat(jarsOf(project)).anyMatch(jar -> isNamed(jar, "jcuda-natives"));
    assertComputesOnTheStandIn(jcudaOnTheClassPath(project).words("first"));
  }

  @Test
  void aPluginPassesTheKitAndTheCommandLineFindsIt() throws IOException {
    Path project = outside.copyExample("plugin", "plugin");
    outside.maven(project, "package").succeed();
    assertThat(project.resolve("target/surefire-reports/TEST-com.example.plugin.PluginTest.xml"))
        .content()
        .contains("failures=\"0\"", "theBackendConforms", "theBackendAndTheCodecAreFoundByName");
    Path jar = project.resolve("target/plugin-1.0.jar");

    assertThat(outside.headroom("devices").with("HEADROOM_PLUGINS", jar).succeed())
        .contains("heap    0  Java heap", "host    0");
    JsonObject checked =
        outside
            .headroom()
            .words("check --backend heap --json")
            .with("HEADROOM_PLUGINS", jar)
            .run()
            .json();
    assertThat(checked.get("all_passed").getAsBoolean()).isTrue();

    Files.copy(jar, outside.distribution().resolve("plugins/example.jar"));
    assertThat(outside.headroom("train", "--help").succeed())
        .contains("deflate", "lossless", "outputs-only", "lfu");
    String options =
        "--backend host --layers 2 --width 24 --heads 3 --context 16 --steps 2 --device-budget 96k --json";
    assertThat(
            outside
                .headroom("train", TEXT, "--codec", "deflate", "--checkpoint", "outputs-only")
                .words(options)
                .run()
                .eachStep("loss"))
        .isEqualTo(Run.of("train " + options, TEXT).eachStep("loss"));

    Path chain = Run.ROOT.resolve("data/chains/gpt2.csv");
    Run plan =
        outside.headroom("plan", chain).words("--policy outputs-only --budget 64G --json").run();
    assertThat(plan.eachStep("op"))
        .extracting(JsonElement::getAsString)
        .startsWith("forward", "forward");
    assertThat(plan.json().get("policy").getAsString()).isEqualTo("outputs-only");

    String modules = Child.path(Reactor.commandJars(), jar);
    assertThat(
            Child.java(project, "-p", modules, "-m", ProviderFaultsTest.COMMAND, "devices")
                .succeed())
        .contains("heap    0  Java heap");

    assertThat(tourOnTheModulePath("heap", "deflate", jar)).isEqualTo(Tour.EXPECTED);
    Path model = Run.LLAMAS.resolve("llama3.gguf");
    String generating = "--backend host --prompt east --tokens 3 --device-budget 128k --json";
    assertThat(
            outside
                .headroom("generate", "--model", model, "--codec", "deflate")
                .words(generating)
                .run()
                .eachStep("logits_crc32"))
        .isEqualTo(
            Run.of("generate " + generating, "--model", model.toString()).eachStep("logits_crc32"));
  }

  @Test
  void everyFormatAndEveryKindOfMemoryWorksOnTheModulePath() {
    assertThat(tourOnTheModulePath("host", "none")).isEqualTo(Tour.EXPECTED);
  }

  private String tourOnTheModulePath(String backend, String codec, Path... plugins) {
    List<Path> jars = new ArrayList<>(Reactor.commandJars());
    jars.add(Reactor.locationOf(Npy.class));
    return Child.java(
            folder,
            "--enable-native-access=dev.headroom.backend.host",
            "--add-modules=dev.headroom.npy,dev.headroom.gguf,dev.headroom.safetensors,dev.headroom.tokenizer",
            "-p",
            Child.path(jars, plugins),
            "-cp",
            Reactor.locationOf(Tour.class),
            Tour.class.getName(),
            backend,
            codec,
            Run.LLAMAS,
            folder)
        .succeed();
  }

  @Test
  void aTornadoTaskRunsWhereTheSdkIs() throws IOException {
    String sdk = System.getenv().getOrDefault("TORNADOVM_HOME", "");
    assumeTrue(
        Files.exists(Path.of(sdk, "share/java/tornado/tornado-api-5.2.0-jdk25.jar")),
        "TORNADOVM_HOME does not name the SDK of TornadoVM 5.2.0-jdk25");
    assertThat(outside.maven(outside.copyExample("tornado", "tornado"), RUN).succeed())
        .contains("TornadoVM scaled 64 MiB within 8 MiB, and 64 MiB were uploaded");
  }

  private static void assertComputesOnTheStandIn(Child child) {
    child.with("LD_LIBRARY_PATH", StandInLibrary.folder()).with("STAND_IN_INTERPRET", "1");
    assertThat(child.succeed()).contains(COMPUTED).doesNotContain("violation", "restricted method");
  }

  private static Child jcudaOnTheClassPath(Path project) throws IOException {
    String temporary = "-Djava.io.tmpdir=" + Files.createTempDirectory(project, "tmp");
    String path = Child.path(jarsOf(project));
    return Child.java(project, temporary, NATIVE_ACCESS, "-cp", path, "com.example.jcuda.Main");
  }

  private static List<Path> jarsOf(Path project) throws IOException {
    List<Path> jars = new ArrayList<>(Outside.list(project.resolve("target/dependency")));
    jars.add(project.resolve("target/classes"));
    return jars;
  }

  private static boolean isNamed(Path jar, String part) {
    return jar.getFileName().toString().contains(part);
  }

  private static void replace(Path file, String old, String replacement) throws IOException {
    assertThat(file).content().containsOnlyOnce(old);
    Files.writeString(file, Files.readString(file).replace(old, replacement));
  }
}
