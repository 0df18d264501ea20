package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.filesIn;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static dev.headroom.safetensors.Models.sharded;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Starts from each state that a crash between the steps of a save can leave. */
class StagingTest {
  @TempDir Path folder;
  private Layout layout;

  @BeforeEach
  void locate() {
    layout = Layout.forSaving(folder);
  }

  @Test
  void crashBetweenFormsLeavesTheSingleFileInForce() throws IOException {
    sharded(folder);
    holding(layout.single(), "single");
    Files.createDirectory(layout.staging());
    assertThat(names(folder)).containsExactly("single");

    Staging.begin(layout).close();
    assertThat(names(folder)).as("after a further save that fails").containsExactly("single");

    saveSingle("next");
    assertThat(filesIn(folder)).containsExactly(SINGLE);
    assertThat(names(folder)).containsExactly("next");
  }

  @Test
  void crashAmongTheRenamesLeavesTheOldShardsInForce() throws IOException {
    sharded(folder);
    try (Staging staging = Staging.begin(layout)) {
      List<Path> shards = staging.freeShardNames(2);
      holding(staging.draft(shards.getFirst()), "c");
      // With no second draft, the commit stops after its first rename.
      assertThatThrownBy(() -> staging.commit(shards)).isInstanceOf(IOException.class);
      assertThat(shards.getFirst()).exists();
    }
    assertThat(names(folder)).containsExactly("a", "b");
    saveSingle("next");
    assertThat(filesIn(folder)).containsExactly(SINGLE);
  }

  @Test
  void unreadableIndexProtectsEveryShardThatIsThere() throws IOException {
    Files.writeString(sharded(folder), "{");
    try (Staging staging = Staging.begin(layout)) {
      assertThat(staging.freeShardNames(2)).noneMatch(Files::exists);
    }
  }

  @Test
  void otherModelsInTheFolderAreLeftAlone() throws IOException {
    List<String> others =
        List.of(
            "config.json",
            "model-2-00001-of-00002.safetensors",
            "model.fp16-00001-of-00002.safetensors",
            "optimizer-00001-of-00002.safetensors");
    for (String other : others) {
      Files.createFile(folder.resolve(other));
    }
    sharded(folder);
    saveSingle("next");
    assertThat(filesIn(folder)).containsAll(others).hasSize(others.size() + 1);
  }

  @Test
  void secondSaveToOneTargetIsRefusedAndDisturbsNothing() throws IOException {
    try (Staging staging = Staging.begin(layout)) {
      holding(staging.draft(layout.single()), "first");
      assertThatThrownBy(() -> Staging.begin(Layout.forSaving(folder.resolve("."))))
          .isInstanceOf(DataException.class)
          .hasMessageContaining("under way");
      staging.commit(List.of());
    }
    assertThat(names(folder)).containsExactly("first");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "It has no POSIX permissions")
  void privateModelStaysPrivate() throws IOException {
    var permissions = PosixFilePermissions.fromString("rw-------");
    Files.setPosixFilePermissions(holding(layout.single(), "old"), permissions);
    saveSingle("next");
    assertThat(Files.getPosixFilePermissions(layout.single())).isEqualTo(permissions);
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "It cannot force folders")
  void failureToForceAFolderIsNotTakenForALackOfSupport() throws IOException {
    try (Staging staging = Staging.begin(layout)) {
      assertThatThrownBy(() -> staging.force(folder.resolve("gone")))
          .isInstanceOf(IOException.class);
    }
  }

  private void saveSingle(String tensor) throws IOException {
    try (Staging staging = Staging.begin(layout)) {
      holding(staging.draft(layout.single()), tensor);
      staging.commit(List.of());
    }
  }
}
