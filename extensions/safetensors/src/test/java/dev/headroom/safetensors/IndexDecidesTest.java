package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.FIRST;
import static dev.headroom.safetensors.Models.INDEX;
import static dev.headroom.safetensors.Models.SECOND;
import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.bytesAt;
import static dev.headroom.safetensors.Models.counting;
import static dev.headroom.safetensors.Models.filesIn;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Shards that hold more than their index takes from them. */
class IndexDecidesTest extends OnHost {
  private static final String PATCH = "patch.safetensors";

  /** Tensors a and b, of two bytes each. */
  private Path pair(String name) throws IOException {
    return Models.file(
        folder.resolve(name), "{%s,%s}".formatted(bytesAt("a", 0, 2), bytesAt("b", 2, 4)), 4);
  }

  /** The patch has a newer b, of four bytes. */
  private void overlay(String base, String patch) throws IOException {
    pair(base);
    holding(folder.resolve(patch), "b");
    Models.index(folder, "'a':'%s','b':'%s'".formatted(base, patch));
  }

  private void assertPatched() {
    try (var reopened = headroom.newScope("patched")) {
      Map<String, Tensor> tensors = Safetensors.open(folder, reopened);
      assertThat(tensors).containsOnlyKeys("a", "b");
      assertThat(read(tensors.get("a"))).isEqualTo(counting(2));
      assertThat(read(tensors.get("b"))).isEqualTo(counting(4));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"a-patch.safetensors", PATCH})
  void aNameComesFromItsShardWhicheverIsReadFirst(String patch) throws IOException {
    overlay(FIRST, patch);
    assertPatched();
  }

  @Test
  void aFileThatAnIndexNamesIsNoModelOfItsOwn() throws IOException {
    overlay("base.safetensors", PATCH);
    Files.move(folder.resolve(INDEX), folder.resolve("tuned.safetensors.index.json"));
    assertPatched();
  }

  @Test
  void tiesFollowTheirTensorUnlessTheIndexPlacesThem() throws IOException {
    String ties = "'__metadata__':{'headroom.tied':'{\\'head\\':\\'b\\'}'}";
    Models.file(
        folder.resolve(FIRST),
        "{%s,%s,%s}".formatted(ties, bytesAt("a", 0, 2), bytesAt("b", 2, 4)),
        4);
    holding(folder.resolve(PATCH), "b");
    Models.index(folder, "'a':'%s','b':'%s'".formatted(FIRST, PATCH));
    try (Listing listing = Safetensors.list(folder)) {
      assertThat(Models.read(listing, "head")).isEqualTo(counting(4));
    }
    holding(folder.resolve(PATCH), "head");
    Models.index(folder, "'b':'%s','head':'%s'".formatted(FIRST, PATCH));
    try (Listing listing = Safetensors.list(folder)) {
      assertThat(Models.read(listing, "head")).isEqualTo(counting(4));
      assertThat(listing.find("b").orElseThrow().tiedNames()).isEmpty();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {FIRST, SINGLE})
  void aTensorLeftOutIsPassedOverAndOutlastsSaves(String shard) throws IOException {
    pair(shard);
    Models.index(folder, "'a':'" + shard + "'");
    Map<String, Tensor> tensors = Safetensors.open(folder, scope);
    assertThat(tensors).containsOnlyKeys("a");
    saver.save(folder, tensors);
    saver.save(folder, tensors);
    assertThat(filesIn(folder)).containsExactlyInAnyOrder(SINGLE, shard + ".unindexed");
    assertThat(names(folder)).containsExactly("a");
    assertThat(names(folder.resolve(shard + ".unindexed"))).containsExactly("a", "b");
  }

  @Test
  void savingOverAnOverlayKeepsTheNewerTensorAndThePatch() throws IOException {
    overlay(FIRST, PATCH);
    saver.save(folder, Safetensors.open(folder, scope));
    assertThat(filesIn(folder)).containsExactly(SINGLE, PATCH);
    assertPatched();
  }

  @Test
  void aSingleFileThatIsOnlyAShardNeverCountsAloneDuringASave() throws IOException {
    overlay(SINGLE, PATCH);
    Path staging = Layout.forSaving(folder).staging();
    Files.createDirectory(staging);
    assertPatched();

    Map<String, Tensor> tensors = Safetensors.open(folder, scope);
    assertThat(saver.save(folder, tensors)).hasFileName(INDEX);
    assertThat(folder.resolve(SINGLE)).doesNotExist();
    assertPatched();

    // As a crash leaves it, between renaming the index and deleting the old file.
    pair(SINGLE);
    Files.createDirectory(staging);
    assertPatched();
  }

  @Test
  void shardsThatAnotherIndexUsesAreNeitherDeletedNorWrittenOver() throws IOException {
    Path tuned = folder.resolve("tuned.safetensors.index.json");
    Files.move(Models.sharded(folder), tuned);
    Models.sharded(folder);
    Map<String, Tensor> tensors = Safetensors.open(folder, scope);
    Map<String, Tensor> renamed = Map.of("x", tensors.get("a"), "y", tensors.get("b"));
    for (int saves = 0; saves < 2; saves++) {
      saver.withLargestShard(new ByteSize(4)).save(folder, renamed);
      assertThat(names(tuned)).containsExactly("a", "b");
    }
    saver.save(folder, renamed);
    assertThat(filesIn(folder)).containsExactly(FIRST, SECOND, SINGLE, Layout.name(tuned));
  }
}
