package dev.headroom.it.compatibility;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.it.manual.UserDoc;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The rules of the record, on a made-up module. */
class ShownApiTest {
  private static final Map<String, String> TYPES =
      Map.of(
          "Shop",
          """
          /**
           * Only Headroom
           * implements it.
           */
          public interface Shop extends Named, AutoCloseable {
            int MOST = 3, LEAST = 1;
            static Builder builder() { return null; }
            Till till(); void sell(int count); void sell(String item); int size(); void audit();
            void close();
            final class Builder {
              private Builder() {}
              public Builder city(String name) { return this; }
              public Builder floor(int number) { return this; }
              public Shop open() { return null; }
            }
            interface Clerk { void greet(); void pack(); default void rest() {} default void sing() {} }
          }
          """,
          "Named",
          "/** Only Headroom implements it. */ public interface Named { String name(); }",
          "Till",
          "public final class Till { public int size() { return 0; } public void cashUp() {} }",
          "Van",
          "public enum Van { ON_ROAD, PARKED; public int size() { return 0; } }");

  private static final String PROGRAM =
      """
      abstract class Program implements toy.Shop.Clerk {
        public void rest() {}
        String run(toy.Shop shop) { shop.sell(toy.Shop.MOST); return shop.name(); }
      }
      """;

  private static final String AUDIT = "toy.Shop: abstract void audit()";
  private static final String PACK = "toy.Shop$Clerk: abstract void pack()";

  @TempDir static Path build;
  private static List<Declaration> module;

  @TempDir Path folder;

  @BeforeAll
  static void buildTheModule() throws IOException {
    Path sources = Files.createDirectories(build.resolve("src/toy")).getParent();
    for (Map.Entry<String, String> type : TYPES.entrySet()) {
      Files.writeString(
          sources.resolve("toy/" + type.getKey() + ".java"), "package toy;\n" + type.getValue());
    }
    Path descriptor =
        Files.writeString(sources.resolve("module-info.java"), "module toy { exports toy; }");
    Path program = Files.writeString(sources.resolve("Program.java"), PROGRAM);
    Path classes = build.resolve("classes");
    Path jar = build.resolve("toy.jar");
    run(
        "javac",
        "-d",
        classes,
        "-sourcepath",
        sources,
        descriptor,
        sources.resolve("toy/Shop.java"),
        sources.resolve("toy/Van.java"));
    run("jar", "-cf", jar, "-C", classes, ".");
    run("javac", "-d", build, "-cp", jar, program);
    module = Signatures.of(jar, sources);
  }

  @Test
  void compiledJavaShowsWhatItUsesImplementsAndOverrides() throws IOException {
    UserDoc doc =
        new UserDoc("a", List.of(), List.of(PROGRAM), List.of(build.resolve("Program.class")));
    assertThat(recorded(doc))
        .containsExactlyInAnyOrder(
            "module: toy",
            "toy.Named: interface toy.Named",
            "toy.Named: abstract String name()",
            "toy.Shop: interface toy.Shop extends toy.Named,AutoCloseable",
            "toy.Shop: abstract void sell(int)",
            "toy.Shop: abstract void close()",
            "toy.Shop: static final int MOST = 3",
            "toy.Shop$Clerk: interface toy.Shop$Clerk",
            "toy.Shop$Clerk: abstract void greet()",
            PACK,
            "toy.Shop$Clerk: default void rest()");
  }

  @Test
  void aNameInASpanShowsEveryOverloadButNotItsArguments() throws IOException {
    assertThat(recorded(page("shop.sell(size)")))
        .contains("toy.Shop: abstract void sell(int)", "toy.Shop: abstract void sell(String)")
        .noneMatch(line -> line.contains("size"));
  }

  @Test
  void aBareNameMeansTheTypesThatItsPageReaches() throws IOException {
    assertThat(recorded(page("size", "till()", "Shop"), page("Van")))
        .filteredOn(line -> line.contains("size"))
        .containsExactly("toy.Shop: abstract int size()", "toy.Till: int size()");
  }

  @Test
  void aQualifiedNameMeansThatTypeAlone() throws IOException {
    assertThat(recorded(page("Shop", "Till", "Van.size", "Arena.audit()")))
        .filteredOn(line -> line.matches(".*(size|audit).*"))
        .containsExactly("toy.Van: int size()");
  }

  @Test
  void aPlainWordNeverMeansATypeThatItsPageLacks() throws IOException {
    assertThat(recorded(page("Till"), page("size"))).noneMatch(line -> line.contains("size"));
  }

  @Test
  void aNameThatLooksLikeJavaIsSoughtInOtherPagesTypesFirst() throws IOException {
    assertThat(recorded(page("Till"), page("size()")))
        .filteredOn(line -> line.contains("size"))
        .containsExactly("toy.Till: int size()");
  }

  @Test
  void aNameFoundElsewhereBringsItsTypeToThePage() throws IOException {
    assertThat(recorded(page("cashUp", "size")))
        .contains("toy.Till: void cashUp()", "toy.Till: int size()");
  }

  @Test
  void aCallOnAnObjectIsNotStatic() throws IOException {
    assertThat(recorded(page("Shop", "other().builder()")))
        .contains("toy.Shop: abstract void close()")
        .noneMatch(line -> line.contains("builder"));
  }

  @Test
  void aSettingBringsTheEndsOfItsBuilder() throws IOException {
    assertThat(recorded(page("Shop.city")))
        .contains(
            "toy.Shop: static toy.Shop$Builder builder()",
            "toy.Shop$Builder: toy.Shop$Builder city(String)",
            "toy.Shop$Builder: toy.Shop open()")
        .noneMatch(line -> line.contains("floor"));
  }

  @Test
  void aConstantMayBeSpelledInLowerCase() throws IOException {
    assertThat(recorded(page("Van", "on-road")))
        .contains("toy.Van: static final toy.Van ON_ROAD")
        .noneMatch(line -> line.contains("PARKED"));
  }

  @Test
  void whatIsNewlyShownFailsUntilItIsRecorded() throws IOException {
    recorded(page("Shop"));
    assertThatThrownBy(() -> check(false, module, page("Shop.audit")))
        .hasMessageContainingAll("-Dheadroom.record=true", AUDIT);
    assertThat(recorded(page("Shop.audit"))).contains(AUDIT);
    check(false, module, page("Shop.audit"));
  }

  @Test
  void aRecordedLineOutlivesItsDocsAndGoesOnlyByHand() throws IOException {
    recorded(page("Shop.audit"));
    Set<String> lines = recorded(page("Shop"));
    for (boolean isRecording : List.of(false, true)) {
      assertThatThrownBy(() -> check(isRecording, without(AUDIT), page("Shop")))
          .hasMessageContainingAll("Gone", "CHANGELOG.md", AUDIT);
    }
    lines.remove(AUDIT);
    Files.write(promises(false).file(), lines);
    check(false, without(AUDIT), page("Shop"));
  }

  @Test
  void aNewAbstractMethodForUsersFailsWhetherShownOrNot() throws IOException {
    check(true, without(PACK), page("Shop.Clerk"));
    for (boolean isRecording : List.of(false, true)) {
      assertThatThrownBy(() -> check(isRecording, module, page("Shop.Clerk")))
          .hasMessageContainingAll("required", PACK);
      assertThatThrownBy(() -> check(isRecording, module))
          .hasMessageContainingAll("required", PACK);
    }
  }

  @Test
  void whatNoDocShowsComesAndGoesFreely() throws IOException {
    UserDoc doc = page("Shop.Clerk", "Shop.sell");
    List<Declaration> fewer = without(AUDIT, "toy.Shop$Clerk: default void sing()");
    assertThat(fewer).hasSize(module.size() - 2);
    check(true, fewer, doc);
    Set<String> before = promises(false).lines();
    check(false, module, doc);
    assertThat(recorded(doc)).isEqualTo(before);
    check(false, fewer, doc);
  }

  private static UserDoc page(String... spans) {
    return new UserDoc("a", List.of(spans), List.of(), List.of());
  }

  private static List<Declaration> without(String... lines) {
    return module.stream().filter(each -> !List.of(lines).contains(each.line())).toList();
  }

  private Set<String> recorded(UserDoc... docs) throws IOException {
    check(true, module, docs);
    return promises(false).lines();
  }

  private void check(boolean isRecording, List<Declaration> built, UserDoc... docs)
      throws IOException {
    new ShownApi(new Exports(built), List.of(docs)).check(promises(isRecording), built);
  }

  private Promises promises(boolean isRecording) {
    return new Promises(folder.resolve("toy.txt"), isRecording);
  }

  private static void run(String tool, Object... arguments) {
    String[] words = Stream.of(arguments).map(Object::toString).toArray(String[]::new);
    assertThat(ToolProvider.findFirst(tool).orElseThrow().run(System.out, System.err, words))
        .isZero();
  }
}
