package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ModelNameTest {
  private static final String NAME = "some-org/Tiny.v2";

  @TempDir Path cache;

  @Test
  void theCacheIsWhereTheClientsPutIt() {
    Map<String, String> environment = new HashMap<>(Map.of("HOME", "/h$1", "HF_HUB_CACHE", ""));
    assertThat(HubCache.of(environment).folder()).hasToString("/h$1/.cache/huggingface/hub");
    for (List<String> next :
        List.of(
            List.of("XDG_CACHE_HOME", "/x", "/x/huggingface/hub"),
            List.of("HF_HOME", "~/hf", "/h$1/hf/hub"),
            List.of("HUGGINGFACE_HUB_CACHE", "${XDG_CACHE_HOME}/old", "/x/old"),
            List.of("HF_HUB_CACHE", "$HOME/$UNSET/~", "/h$1/$UNSET/~"))) {
      environment.put(next.get(0), next.get(1));
      assertThat(HubCache.of(environment).folder()).hasToString(next.get(2));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {NAME, "Some-Org/tiny.V2"})
  void aNameInAnyLetterCaseGivesTheMainBranchsSnapshot(String name) throws IOException {
    download("aaaa");
    Path main = download("bbbb");
    assertThat(locate(name)).isEqualTo(main);
  }

  @Test
  void aNameWithoutItsOwnerIsNotGuessed() throws IOException {
    download("aaaa");
    assertThatThrownBy(() -> locate("Tiny.v2")).hasMessageContaining("which has " + NAME);
  }

  @Test
  void aFolderComesBeforeAModelOfTheSameName() throws IOException {
    Files.move(download("aaaa").getParent().getParent(), cache.resolve("models--src--main"));
    assertThat(locate("src/main")).isEqualTo(Path.of("src/main"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"../../refs/main", "config.json", "model.safetensors", "tokenizer.json"})
  void whatIsMissingOrUnfinishedGivesTheCommandThatFetchesIt(String missing) throws IOException {
    Files.delete(download("aaaa").resolve(missing));
    assertThatThrownBy(() -> locate(NAME))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(cache.toString(), "hf download " + NAME + " ");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"./run", "/no/run", "a/b/c", "a/..", "a;b", "$(a)", "-a", "a--b", "pom.xml"})
  void whatCannotBeANameIsNeverPutInACommand(String path) {
    assertThatThrownBy(() -> locate(path))
        .isInstanceOf(DataException.class)
        .hasMessageContaining(path)
        .hasMessageNotContaining("hf download");
  }

  private Path locate(String name) {
    return ModelName.locate(name, new HubCache(cache));
  }

  /** As the clients do: a snapshot's files are links to blobs. */
  private Path download(String commit) throws IOException {
    Path model = cache.resolve("models--some-org--Tiny.v2");
    Path snapshot = Files.createDirectories(model.resolve("snapshots/" + commit));
    Path blobs = Files.createDirectories(model.resolve("blobs"));
    for (String name : List.of("config.json", "model.safetensors", "tokenizer.json")) {
      String blob = commit + name.hashCode();
      Files.writeString(blobs.resolve(blob), name.endsWith("json") ? "{}" : "\2\0\0\0\0\0\0\0{}");
      Files.createSymbolicLink(snapshot.resolve(name), Path.of("../../blobs", blob));
    }
    Files.writeString(Files.createDirectories(model.resolve("refs")).resolve("main"), commit);
    return snapshot;
  }
}
