package dev.headroom.it.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.it.support.Run;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.IndentedCodeBlock;
import org.commonmark.node.Node;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The Java in the manual and in exported Javadoc compiles, and its whole programs run. */
class SnippetsTest {
  private static final Pattern LIKE_JAVA = Pattern.compile("(?m)(\\);|\\) \\{)\\s*(//.*)?$");

  private static Manual manual;

  @BeforeAll
  static void compileAll() throws IOException {
    manual = Manual.compiled();
  }

  @Test
  void everySnippetCompilesAgainstTheExportedApi() {
    assertThat(manual.snippets)
        .anyMatch(snippet -> snippet.file().startsWith("docs"))
        .anyMatch(snippet -> snippet.file().endsWith(".java"));
    assertThat(manual.compilation.faults()).isEmpty();
  }

  @Test
  void tornadoVmsSnippetsCompileWithItsSdk() {
    List<Snippet> own = manual.snippets.stream().filter(Snippet::needsTornadoVm).toList();
    assumeTrue(
        Manual.HAS_TORNADO_VM, "TORNADOVM_HOME names no SDK, so these were not compiled: " + own);
    assertThat(own)
        .isNotEmpty()
        .allMatch(
            snippet ->
                Files.exists(
                    Manual.CLASSES.resolve(manual.compilation.classOf(snippet) + ".class")));
  }

  static Stream<Snippet> programs() {
    return manual.snippets.stream().filter(Snippet::isProgram);
  }

  @ParameterizedTest
  @MethodSource("programs")
  void aProgramPrintsWhatItsPageSays(Snippet program, @TempDir Path folder)
      throws IOException, InterruptedException {
    if (program.code().contains("org.jocl")) {
      Run.requireBackend("opencl");
    }
    Path errors = folder.resolve("errors");
    assertThat(program.output()).as("the text block after %s", program).isNotEmpty();
    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                Manual.CLASSES + File.pathSeparator + manual.classPath,
                manual.compilation.classOf(program))
            .redirectError(errors.toFile())
            .start();
    try {
      String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      assertThat(process.waitFor()).as(Files.readString(errors)).isZero();
      assertThat(output).as(program.toString()).startsWith(program.output());
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void theReadmesProgramIsTheFirstExample() throws IOException {
    assertThat(programs().filter(program -> program.file().equals("README.md")).map(Snippet::code))
        .containsExactly(
            Files.readString(Run.ROOT.resolve("examples/first/src/main/java/First.java")));
  }

  @Test
  void theUserDocsLeaveOutJavadocAndTheContributorsPages() throws IOException {
    List<UserDoc> docs = Manual.userDocs();
    assertThat(docs)
        .extracting(UserDoc::name)
        .contains("README.md", "docs/store.md", "docs/backends/cuda.md", "examples")
        .doesNotContain("docs/architecture.md", "docs/testing.md");
    List<Path> classes = docs.stream().flatMap(doc -> doc.classes().stream()).toList();
    assertThat(classes).anyMatch(file -> file.endsWith("First.class"));
    for (Snippet snippet : manual.snippets) {
      if (snippet.needsTornadoVm() || snippet.file().endsWith(".java")) {
        assertThat(manual.compilation.classFilesOf(snippet)).noneMatch(classes::contains);
      } else if (snippet.file().equals("README.md")) {
        assertThat(classes).containsAnyElementsOf(manual.compilation.classFilesOf(snippet));
      }
    }
  }

  @Test
  void noJavaHidesInABlockOfAnotherKind() throws IOException {
    assertThat(Page.allIn(Run.ROOT).stream().flatMap(SnippetsTest::unmarkedJava))
        .as("blocks that look like Java, and are not marked as java")
        .isEmpty();
  }

  private static Stream<String> unmarkedJava(Page page) {
    return page.all(Node.class)
        .filter(
            node ->
                switch (node) {
                  case FencedCodeBlock block ->
                      !Snippet.isJava(block) && LIKE_JAVA.matcher(block.getLiteral()).find();
                  case IndentedCodeBlock block -> LIKE_JAVA.matcher(block.getLiteral()).find();
                  default -> false;
                })
        .map(page::placeOf);
  }

  @Test
  void aFaultIsNamedWithItsPageAndLine(@TempDir Path root) throws IOException {
    String text =
        """
        <!-- given: Tensor x; -->
        ```java
        store.evict(x);
        store.banish(x);
        dev.headroom.telemetry.log.EventLogReader reader = null;
        ```

        ```
        store.banish(x);
        ```
        """;
    Page page = new Page(root, Files.writeString(root.resolve("a.md"), text));
    assertThat(
            new Compilation(Snippet.allOn(page), manual.exported, manual.classPath, root).faults())
        .satisfiesExactlyInAnyOrder(
            fault -> assertThat(fault).startsWith("a.md:4: cannot find symbol"),
            fault -> assertThat(fault).startsWith("a.md:5: dev.headroom.telemetry.log is not"));
    assertThat(unmarkedJava(page)).containsExactly("a.md:8");
  }
}
