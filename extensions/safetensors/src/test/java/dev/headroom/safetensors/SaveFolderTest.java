package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SaveFolderTest extends OnHost {
  private static final String MANIFEST = "headroom-step-1/save.json";
  private static final Map<String, byte[]> CONFIG = Map.of("config.json", new byte[] {'1'});

  @Test
  void eachSaveReplacesTheLastAndLeavesOtherFiles() throws IOException {
    Files.writeString(folder.resolve("notes.txt"), "mine");
    save(folder, 1);
    Files.writeString(folder.resolve("headroom-step-1/notes.txt"), "mine");
    save(folder, 2);
    save(folder, 2);
    expectStep(2);
    assertThat(Layout.names(folder))
        .containsExactly(
            "config.json",
            "headroom-step-1",
            "headroom-step-2.alt",
            "model.safetensors",
            "notes.txt");
    assertThat(Layout.names(folder.resolve("headroom-step-1"))).containsExactly("notes.txt");
    assertThat(Layout.names(folder.resolve("headroom-step-2.alt")))
        .containsExactly("optimizer.safetensors", "save.json");
  }

  @Test
  void anotherModelsSaveIsOverwrittenWithItsCompanionsOnceTheNewOneIsWritten() throws IOException {
    save(folder, 1);
    Files.writeString(folder.resolve("vocab.json"), "the old model's");
    Files.writeString(folder.resolve("notes.txt"), "mine");
    Map<String, byte[]> other =
        Map.of("config.json", new byte[] {'2'}, "merges.txt", new byte[0], "z.txt", new byte[0]);
    Set<PosixFilePermission> ownerOnly = PosixFilePermissions.fromString("rw-------");
    Files.setPosixFilePermissions(folder.resolve("model.safetensors"), ownerOnly);
    Set<String> names = Set.of("config.json", "vocab.json");
    try (SaveFolder target = SaveFolder.reserve(folder, other, 0, names)) {
      expectStep(1);
      assertThat(folder.resolve("config.json")).hasContent("1");
      // A folder in the place of its marker makes adding the last companion fail.
      Path obstacle = Files.createDirectories(folder.resolve("headroom-step-3/z.txt.added/x"));
      assertThatThrownBy(() -> save(target, 3)).isInstanceOf(DataException.class);
      expectStep(1);
      assertThat(folder.resolve("config.json")).hasContent("1");
      assertThat(folder.resolve("vocab.json")).hasContent("the old model's");
      assertThat(folder.resolve("merges.txt")).doesNotExist();
      Files.delete(obstacle);

      save(target, 1);
      save(target, 2);
    }
    expectStep(2);
    assertThat(folder.resolve("config.json")).hasContent("2");
    assertThat(Layout.names(folder))
        .containsExactly(
            "config.json",
            "headroom-step-2",
            "merges.txt",
            "model.safetensors",
            "notes.txt",
            "z.txt");
    assertThat(Files.getPosixFilePermissions(folder.resolve("model.safetensors")))
        .isEqualTo(ownerOnly);

    Files.delete(folder.resolve("model.safetensors"));
    assertThatThrownBy(() -> SaveFolder.reserve(folder, CONFIG, 0, names))
        .hasMessageContaining("another model");
  }

  @Test
  void closingDuringASaveLeavesThePreviousOneAndNothingElse() throws IOException {
    save(folder, 1);
    List<String> before = Layout.names(folder);
    SaveFolder target = SaveFolder.reserve(folder, CONFIG, 0);
    Source closing =
        new Source() {
          @Override
          public long byteSize() {
            return 1;
          }

          @Override
          public void read(long offset, MemorySegment bytes) {
            target.close();
          }
        };
    Map<String, Tensor> state =
        Map.of("t", scope.tensor("t", ElementType.UINT8, Shape.of(1), closing));
    assertThatThrownBy(() -> target.save(headroom.store(), 2, text("weights2"), state, Map.of()))
        .isInstanceOf(DataException.class);
    expectStep(1);
    assertThat(Layout.names(folder)).isEqualTo(before);
  }

  @Test
  void failedSaveLeavesThePreviousOneAndTheFolderUsable() throws IOException {
    save(folder, 1);
    Source broken =
        new Source() {
          @Override
          public long byteSize() {
            return 1;
          }

          @Override
          public void read(long offset, MemorySegment target) throws IOException {
            throw new IOException("unplugged");
          }
        };
    Map<String, Tensor> state =
        Map.of("t", scope.tensor("t", ElementType.UINT8, Shape.of(1), broken));
    try (SaveFolder target = SaveFolder.reserve(folder, CONFIG, 0)) {
      assertThatThrownBy(() -> target.save(headroom.store(), 2, text("weights2"), state, Map.of()))
          .hasMessageContaining("unplugged");
      expectStep(1);
      save(target, 3);
    }
    expectStep(3);
  }

  /** Before the weights are renamed, and after, both steps' subfolders are there. */
  @ParameterizedTest
  @CsvSource({"1,2", "2,1"})
  void crashAroundTheCommitLeavesTheStepThatTheWeightsName(int named, int other)
      throws IOException {
    Path elsewhere = folder.resolve("elsewhere");
    Path leftover = folder.resolve("headroom-step-" + other);
    save(folder, named);
    save(elsewhere, other);
    Files.move(elsewhere.resolve(leftover.getFileName()), leftover);
    Path drafts = Files.createDirectory(folder.resolve(".model.safetensors.saving"));
    Files.writeString(drafts.resolve("model.safetensors"), "half");
    expectStep(named);
    save(folder, 3);
    assertThat(Layout.names(folder))
        .containsExactly("config.json", "elsewhere", "headroom-step-3", "model.safetensors");
  }

  /** The crash comes once the other model's companions are in place, and its weights are not. */
  @ParameterizedTest
  @ValueSource(strings = {"resume", "list", "reserve"})
  void modelThatACrashLeftAsideIsPutBack(String nextUse) throws IOException {
    Path live = folder.resolve("live");
    save(live, 1);
    Files.writeString(live.resolve("vocab.json"), "the old model's");
    Map<String, byte[]> other = Map.of("config.json", new byte[] {'2'}, "z.txt", new byte[0]);
    Layout layout = Layout.forSaving(live);
    try (Staging staging = Staging.begin(layout)) {
      Displacement.moveAside(layout, staging, List.of("config.json", "vocab.json"), other);
      for (String name : other.keySet()) {
        Files.write(live.resolve(name), other.get(name));
      }
      for (String name : Layout.names(live)) {
        Files.move(live.resolve(name), folder.resolve(name));
      }
    }

    switch (nextUse) {
      case "resume" -> Save.open(folder).close();
      case "list" ->
          assertThatThrownBy(() -> Safetensors.list(folder)).hasMessageContaining("try again");
      default -> SaveFolder.reserve(folder, CONFIG, 0).close();
    }

    assertThat(Layout.names(folder))
        .containsExactly(
            "config.json", "headroom-step-1", "live", "model.safetensors", "vocab.json");
    assertThat(folder.resolve("config.json")).hasContent("1");
    expectStep(1);
  }

  @Test
  void crashedFirstSaveGivesUpOnlyTheCompanionsThatItAdded() throws IOException {
    Path leftover = Files.createDirectory(folder.resolve("headroom-step-7"));
    for (String name : List.of("config.json", "vocab.json")) {
      Files.writeString(leftover.resolve(name + ".added"), "another model's");
    }
    Files.writeString(folder.resolve("config.json"), "another model's");
    Files.writeString(folder.resolve("vocab.json"), "edited since");
    save(folder, 1);
    assertThat(folder.resolve("config.json")).hasContent("1");
    assertThat(folder.resolve("vocab.json")).hasContent("edited since");
    assertThat(leftover).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "config.json",
        "model.safetensors",
        "model.safetensors.index.json",
        "model-00001-of-00002.safetensors"
      })
  void folderWithAnotherModelsFileIsRefusedUntouched(String name) throws IOException {
    Path file = Models.holding(folder.resolve(name), "w");
    byte[] before = Files.readAllBytes(file);
    expectRefusal(folder, 0, "save to another folder");
    assertThat(Layout.names(folder)).containsExactly(name);
    assertThat(file).hasBinaryContent(before);
  }

  @Test
  void unusableTargetsAreRefusedAtOnce() throws IOException {
    Path file = Files.createFile(folder.resolve("file"));
    expectRefusal(file, 0, "is not a folder");
    expectRefusal(file.resolve("below"), 0, "save elsewhere");
    expectRefusal(folder, Long.MAX_VALUE, "make room");
    try (SaveFolder _ = SaveFolder.reserve(folder, CONFIG, 0)) {
      expectRefusal(folder, 0, "another save");
    }
  }

  @Test
  void newerFormatIsNeitherOpenedNorReplaced() throws IOException {
    save(folder, 1);
    Files.writeString(folder.resolve(MANIFEST), "{\"format_version\": 2}");
    assertThatThrownBy(() -> Save.open(folder))
        .hasMessageContainingAll("save.json", "version 2", "newer Headroom");
    expectRefusal(folder, 0, "newer Headroom");
  }

  @ParameterizedTest
  @CsvSource({
    "model.safetensors,weights1,weights2",
    "model.safetensors,headroom-step-1,../../../step-1",
    "headroom-step-1/optimizer.safetensors,state1,state2",
    "headroom-step-1/optimizer.safetensors,\"t\",\"u\"",
    MANIFEST + ",0.5,0.6",
    MANIFEST + ",format_version,format",
    MANIFEST + ",},''"
  })
  void damageIsReportedByFile(String name, String from, String to) throws IOException {
    save(folder, 1);
    Path file = folder.resolve(name);
    Files.writeString(file, Files.readString(file, ISO_8859_1).replace(from, to), ISO_8859_1);
    assertThatThrownBy(() -> Save.open(folder))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(file.toString(), "restore the folder");
    assertThat(Models.openFilesIn(folder)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {MANIFEST, "headroom-step-1/optimizer.safetensors"})
  void saveThatLostAFileIsReportedAndCanBeReplaced(String name) throws IOException {
    save(folder, 1);
    Files.delete(folder.resolve(name));
    assertThatThrownBy(() -> Save.open(folder)).hasMessageContainingAll(name, "is missing");
    save(folder, 2);
    expectStep(2);
  }

  @Test
  void storeIsSavedAndRestoredUnderItsOwnNames() {
    Tensor tensor = scope.tensor("w", ElementType.UINT8, Shape.of(2), Source.of(new byte[] {1, 2}));
    scope.alias("tied", tensor);
    saver.save(folder, headroom.store().tensors());
    headroom.store().copyIn(Source.of(new byte[] {3, 4}), tensor).join();

    Tensor longer = headroom.newScope("other").tensor("tied", ElementType.UINT8, Shape.of(3));
    assertThatThrownBy(() -> Safetensors.restore(folder, headroom.store(), List.of(tensor, longer)))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("'tied'");
    assertThat(read(tensor)).containsExactly(3, 4);
    assertThatThrownBy(() -> saver.save(folder, headroom.store().tensors()))
        .hasMessageContaining("Two tensors are named 'tied'");

    Safetensors.restore(folder, headroom.store(), scope.tensors());
    assertThat(read(tensor)).containsExactly(1, 2);
  }

  private void save(Path target, int step) {
    try (SaveFolder reserved = SaveFolder.reserve(target, CONFIG, 0)) {
      save(reserved, step);
    }
  }

  private void save(SaveFolder target, int step) {
    target.save(
        headroom.store(),
        step,
        text("weights" + step),
        text("state" + step),
        Map.of("rate", "0.5"));
  }

  private Map<String, Tensor> text(String text) {
    Source bytes = Source.of(text.getBytes(ISO_8859_1));
    return Map.of(
        "t",
        headroom.newScope(text).tensor("t", ElementType.UINT8, Shape.of(text.length()), bytes));
  }

  private void expectStep(int step) throws IOException {
    try (Save save = Save.open(folder)) {
      assertThat(save.step()).isEqualTo(step);
      assertThat(save.<Double>note("rate", Double::valueOf)).isEqualTo(0.5);
      assertThat(Files.readString(save.weights().path(), ISO_8859_1)).endsWith("weights" + step);
      assertThat(Files.readString(save.state().path(), ISO_8859_1)).endsWith("state" + step);
    }
  }

  private static void expectRefusal(Path target, long bytes, String remedy) {
    assertThatThrownBy(() -> SaveFolder.reserve(target, CONFIG, bytes).close())
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(target.toString(), remedy);
  }
}
