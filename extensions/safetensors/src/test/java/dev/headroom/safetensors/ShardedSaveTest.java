package dev.headroom.safetensors;

import static dev.headroom.api.ElementType.FLOAT32;
import static dev.headroom.api.ElementType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ShardedSaveTest {
  private static final List<String> FILES =
      List.of(
          "model.safetensors",
          "headroom-step-1/optimizer.safetensors",
          "headroom-step-1/save.json");

  @TempDir Path folder;

  private interface Maker {
    Tensor make(String name, ElementType type, Shape shape, Source contents);
  }

  @Test
  void anyRankCountLoadsWhatAnyOtherSaved() throws IOException {
    Path plain = folder.resolve("plain");
    try (Headroom headroom = OnHost.openRuntime();
        SaveFolder target = SaveFolder.reserve(plain, Map.of(), 0)) {
      Maker maker = headroom.newScope("model")::tensor;
      target.save(headroom.store(), 1, model(maker, "w"), model(maker, "s"), Map.of());
    }
    Path previous = plain;
    for (int ranks : new int[] {3, 2, 1, 7, 4}) {
      Path source = previous;
      Path next = folder.resolve("on-" + ranks);
      onRanks(
          ranks,
          (sharded, scope) -> {
            try (Save save = Save.open(source, sharded);
                ShardedSaveFolder target = ShardedSaveFolder.reserve(next, sharded, Map.of(), 0)) {
              Maker maker = maker(sharded, scope);
              target.save(
                  save.step(), load(save.weights(), maker), load(save.state(), maker), Map.of());
              assertThat(sharded.statistics().peakCopyBytes()).isZero();
            }
          });
      for (String file : FILES) {
        assertThat(Files.mismatch(plain.resolve(file), next.resolve(file))).isEqualTo(-1);
      }
      previous = next;
    }
  }

  @Test
  void localAndTiedTensorsAreSavedOnce() {
    onRanks(
        2,
        (sharded, scope) -> {
          Map<String, Tensor> weights = model(maker(sharded, scope), "w");
          weights.put("tied", weights.get("w.matrix"));
          save(sharded, 1, weights, model(scope::tensor, "s"));
        });
    try (Save save = Save.open(folder)) {
      assertThat(save.weights().find("tied").orElseThrow().name()).isEqualTo("w.matrix");
      assertThat(save.state().entries()).hasSize(5);
    }
  }

  @Test
  void aRankThatCannotWriteLeavesTheLastSaveAndTheJobWhole() {
    onRanks(
        3,
        (sharded, scope) -> {
          Map<String, Tensor> weights = model(maker(sharded, scope), "w");
          save(sharded, 1, weights, Map.of());
          Source broken = actingAtTheEnd(() -> Files.size(folder.resolve("unplugged")));
          Tensor moment = sharded.tensor(scope, "m", UINT8, Shape.of(3), broken);
          assertThatThrownBy(() -> save(sharded, 2, weights, Map.of("m", moment)))
              .isInstanceOf(DataException.class)
              .hasMessageContainingAll("cannot be saved", "'m'", "unplugged");
          try (Save save = Save.open(folder, sharded)) {
            assertThat(save.step()).isEqualTo(1);
          }
          save(sharded, 3, weights, Map.of());
        });
  }

  @Test
  void aWriteThatAnotherUndoesIsNoticedBeforeTheSaveCounts() {
    Path draft = folder.resolve(".model.safetensors.saving/model.safetensors");
    onRanks(
        1,
        (sharded, scope) -> {
          Map<String, Tensor> weights = model(maker(sharded, scope), "w");
          Source wiping =
              actingAtTheEnd(() -> Files.write(draft, new byte[(int) Files.size(draft)]));
          weights.put("last", sharded.tensor(scope, "last", UINT8, Shape.of(3), wiping));
          assertThatThrownBy(() -> save(sharded, 1, weights, Map.of()))
              .hasMessageContaining("reads back changed");
        });
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void aFolderThatSomeRankDoesNotShareIsRefusedAtOnce() {
    onRanks(
        2,
        (sharded, _) ->
            assertThatThrownBy(
                    () ->
                        ShardedSaveFolder.reserve(
                            folder.resolve("disk" + sharded.rank()), sharded, Map.of(), 0))
                .isInstanceOf(DataException.class)
                .hasMessageContaining("a file system that all ranks share"));
  }

  @Test
  void ranksThatWouldSaveDifferentThingsAreRefused() {
    onRanks(
        2,
        (sharded, _) ->
            assertThatThrownBy(() -> save(sharded, sharded.rank(), Map.of(), Map.of()))
                .hasMessageContaining("disagree on the step, notes and tensors"));
  }

  @Test
  void aShardGivenInPlaceOfItsTensorIsRefused() {
    onRanks(
        2,
        (sharded, scope) -> {
          Tensor half =
              sharded.tensor(scope, "m", UINT8, Shape.of(2), Source.of(new byte[] {1, 2})).shard();
          assertThatThrownBy(() -> save(sharded, 1, Map.of(), Map.of("m", half)))
              .hasMessageContaining("the local tensor 'm'");
        });
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void damageThatOneRankFindsFailsAll() throws IOException {
    onRanks(2, (sharded, scope) -> save(sharded, 1, model(maker(sharded, scope), "w"), Map.of()));
    Path file = folder.resolve("model.safetensors");
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 1] ^= 1;
    Files.write(file, bytes);
    onRanks(
        3,
        (sharded, _) ->
            assertThatThrownBy(() -> Save.open(folder, sharded))
                .isInstanceOf(DataException.class)
                .hasMessageContaining("'w.odd' does not match its checksum"));
  }

  private void save(
      ShardedStore sharded, long step, Map<String, Tensor> weights, Map<String, Tensor> state) {
    try (ShardedSaveFolder target = ShardedSaveFolder.reserve(folder, sharded, Map.of(), 0)) {
      target.save(step, weights, state, Map.of());
    }
  }

  /** Most of its tensors leave some ranks with nothing. */
  private static Map<String, Tensor> model(Maker maker, String prefix) {
    Random random = new Random(prefix.hashCode());
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    List<String> names = List.of("matrix", "scalar", "empty", "pair", "odd");
    List<Shape> shapes =
        List.of(Shape.of(301, 500), Shape.of(), Shape.of(0, 3), Shape.of(2), Shape.of(11));
    for (int i = 0; i < names.size(); i++) {
      ElementType type = names.get(i).equals("odd") ? UINT8 : FLOAT32;
      byte[] bytes = new byte[(int) type.byteSize(shapes.get(i))];
      random.nextBytes(bytes);
      String name = prefix + "." + names.get(i);
      tensors.put(name, maker.make(name, type, shapes.get(i), Source.of(bytes)));
    }
    return tensors;
  }

  private static Map<String, Tensor> load(Listing listing, Maker maker) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (Entry entry : listing.entries()) {
      tensors.put(
          entry.name(),
          maker.make(entry.name(), entry.elementType(), entry.shape(), entry.source()));
    }
    return tensors;
  }

  private static Maker maker(ShardedStore sharded, Scope scope) {
    return (name, type, shape, contents) -> sharded.tensor(scope, name, type, shape, contents);
  }

  private interface Action {
    void run() throws IOException;
  }

  /** Three bytes. Whoever reads the last of them does something else too. */
  private static Source actingAtTheEnd(Action action) {
    return new Source() {
      @Override
      public long byteSize() {
        return 3;
      }

      @Override
      public void read(long offset, MemorySegment target) throws IOException {
        if (offset + target.byteSize() == 3) {
          action.run();
        }
      }
    };
  }

  private static void onRanks(int ranks, BiConsumer<ShardedStore, Scope> test) {
    try (Job job = Job.join(ranks)) {
      job.run(
          rank -> {
            try (Headroom headroom = OnHost.openRuntime();
                ShardedStore sharded = ShardedStore.builder(headroom, rank).open()) {
              test.accept(sharded, headroom.newScope("model"));
            }
            return true;
          });
    }
  }
}
