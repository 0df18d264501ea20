package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.FIRST;
import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.assertRefused;
import static dev.headroom.safetensors.Models.filesIn;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class VariantTest extends OnHost {
  /** Patterns of a stem, a variant and a shard's number. */
  record Spelling(String index, String shard) {}

  private static final Spelling TODAY =
      new Spelling("%s.safetensors.index.%s.json", "%s.%s-0000%d-of-00002.safetensors");

  static Stream<Spelling> spellings() {
    return Stream.of(
        TODAY,
        new Spelling("%s.safetensors.%s.index.json", "%s-0000%3$d-of-00002.%2$s.safetensors"),
        new Spelling("%s.%s.safetensors.index.json", TODAY.shard));
  }

  /** Writes tensors a and b in a shard each, and returns the index. */
  private Path sharded(Spelling spelling, String stem, String variant) throws IOException {
    String first = spelling.shard.formatted(stem, variant, 1);
    String second = spelling.shard.formatted(stem, variant, 2);
    holding(folder.resolve(first), "a");
    holding(folder.resolve(second), "b");
    return Files.writeString(
        folder.resolve(spelling.index.formatted(stem, variant)),
        "{\"weight_map\":{\"a\":\"%s\",\"b\":\"%s\"}}".formatted(first, second));
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void aLoneVariantOpensAndSeveralAreNamed(Spelling spelling) throws IOException {
    Path index = sharded(spelling, "model", "fp16");
    for (Path path : List.of(folder, index, folder.resolve("model.fp16.safetensors"))) {
      assertThat(names(path)).containsExactly("a", "b");
    }
    holding(folder.resolve("model.bf16.safetensors"), "c");
    assertRefused(folder, "several models", Layout.name(index), "model.bf16.safetensors");
  }

  @Test
  void oneVariantInTwoSpellingsIsOneModel() throws IOException {
    for (Spelling spelling : spellings().limit(2).toList()) {
      sharded(spelling, "model", "non_ema.fp16");
    }
    Map<String, Tensor> tensors = Safetensors.open(folder, scope);
    saver.save(folder.resolve("model.non_ema.fp16.safetensors"), Map.of("c", tensors.get("a")));
    assertThat(names(folder)).containsExactly("c");
  }

  @ParameterizedTest
  @ValueSource(strings = {"model", "diffusion_pytorch_model"})
  void theStandardModelWins(String stem) throws IOException {
    holding(folder.resolve(stem + ".bf16.safetensors"), "variant");
    assertThat(names(folder)).containsExactly("variant");
    sharded(TODAY, stem, "fp16");
    holding(folder.resolve(stem + ".safetensors"), "standard");
    assertThat(names(folder)).containsExactly("standard");
  }

  @Test
  void aDotInAnotherNameMakesNoVariant() throws IOException {
    holding(folder.resolve("net2.safetensors"), "a");
    sharded(TODAY, "net2", "fp16");
    assertThat(names(folder)).containsExactly("a");
    holding(folder.resolve("net2.5.safetensors"), "a");
    assertRefused(folder, "several models", "net2.safetensors", "net2.5.safetensors");
  }

  @Test
  void anIndexWithoutItsShardsYieldsToAVariantAlone() throws IOException {
    Models.index(folder, "'c':'" + FIRST + "'");
    Path optimizer = holding(folder.resolve("optimizer.safetensors"), "moment");
    assertRefused(folder, FIRST, "is missing");
    Files.delete(optimizer);
    sharded(TODAY, "model", "fp16");
    assertThat(names(folder)).containsExactly("a", "b");
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void savingOverAVariantReplacesItInOneStep(Spelling spelling) throws IOException {
    Path index = sharded(spelling, "model", "fp16");
    Path single = folder.resolve("model.fp16.safetensors");
    try (Staging staging = Staging.begin(Layout.forSaving(single))) {
      assertThat(staging.freeShardNames(2)).noneMatch(Files::exists);
    }
    Map<String, Tensor> tensors = Safetensors.open(folder, scope);
    Map<String, Tensor> renamed = Map.of("x", tensors.get("a"), "y", tensors.get("b"));
    for (Path target : List.of(index, single)) {
      assertThat(saver.withLargestShard(new ByteSize(4)).save(target, renamed)).isEqualTo(index);
      assertThat(names(folder)).containsExactlyInAnyOrder("x", "y");
    }
    assertThat(saver.save(index, tensors)).isEqualTo(single);
    assertThat(index).doesNotExist();
    assertThat(names(folder)).containsExactly("a", "b");
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void savingBesideAVariantLeavesItWhole(Spelling spelling) throws IOException {
    Path index = sharded(spelling, "model", "fp16");
    List<String> before = filesIn(folder);
    saver.save(folder, Map.of("c", Safetensors.open(folder, scope).get("a")));
    assertThat(filesIn(folder)).containsAll(before).contains(SINGLE);
    assertThat(names(folder)).containsExactly("c");
    assertThat(names(index)).containsExactly("a", "b");
  }
}
