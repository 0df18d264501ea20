package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.GIB;
import static dev.headroom.safetensors.Models.INDEX;
import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.bytesAt;
import static dev.headroom.safetensors.Models.counting;
import static dev.headroom.safetensors.Models.filesIn;
import static dev.headroom.safetensors.Models.names;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SaverTest extends OnHost {
  @Test
  void everyTypeComesBackAndIsAligned() throws IOException {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (Dtype dtype : Dtype.values()) {
      ElementType type = dtype.elementType;
      tensors.put(
          dtype.name(),
          scope.tensor(
              dtype.name(),
              type,
              Shape.of(3, type.blockElements()),
              Source.of(counting(3 * type.blockBytes()))));
    }
    Path file = saver.save(folder, tensors);
    assertSame(reopen(file), tensors);

    byte[] bytes = Files.readAllBytes(file);
    int length = (int) ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getLong();
    JsonObject header =
        JsonParser.parseString(new String(bytes, 8, length, UTF_8)).getAsJsonObject();
    assertThat(length % 8).isZero();
    for (Dtype dtype : Dtype.values()) {
      long begin =
          header.getAsJsonObject(dtype.name()).getAsJsonArray("data_offsets").get(0).getAsLong();
      if (dtype.elementType.blockElements() == 1) {
        assertThat(begin % dtype.elementType.blockBytes()).as(dtype.name()).isZero();
      }
    }
  }

  @Test
  void referenceFileSurvivesASaveOverItself() throws IOException {
    Path file = Models.reference(folder);
    Map<String, Tensor> tensors = Safetensors.open(file, scope);
    saver.save(file, tensors);
    assertSame(reopen(file), tensors);
  }

  @Test
  void namesAndMetadataComeBack() {
    String odd = "größe \"<\n\\😀";
    Path file =
        saver
            .withMetadata(Map.of(odd, odd))
            .save(folder.resolve("new/folder"), Map.of(odd, bytes("w", 1)));
    try (Listing listing = Safetensors.list(file)) {
      assertThat(listing.entries()).extracting(Entry::name).containsExactly(odd);
      assertThat(listing.metadata()).isEqualTo(Map.of("format", "pt", odd, odd));
    }
  }

  @Test
  void nothingCanBeSaved() {
    assertThat(names(sharding(1).save(folder, Map.of()))).isEmpty();
  }

  @Test
  void tensorsAreSavedFromEveryTierWithoutMoving() {
    Map<String, Tensor> tensors = model(1000, 1000, 24 << 20);
    Tensor onDevice = tensors.get("t0");
    Tensor onHost = tensors.get("t1");
    tensors.put("zeros", scope.tensor("zeros", ElementType.FLOAT32, Shape.of(100)));
    headroom.store().copyIn(Source.of(new byte[] {-1}), onDevice, 0).join();
    headroom.store().copyIn(Source.of(new byte[] {-2}), onHost, 0).join();
    try (DeviceStream stream = headroom.device().newStream()) {
      headroom.store().lease(stream).update(onDevice).update(onHost).acquire().close();
    }
    assertThat(headroom.store().evict(onHost)).isTrue();

    Map<String, Tensor> saved = reopen(saver.save(folder, tensors));
    assertThat(tensors.values()).filteredOn(headroom.store()::isResident).containsExactly(onDevice);
    assertSame(saved, tensors);
    assertThat(read(saved.get("t0"))).startsWith(-1, 1);
    assertThat(read(saved.get("t1"))).startsWith(-2, 1);
  }

  @Test
  void shardsKeepToTheLimitUnlessOneTensorIsLarger() throws IOException {
    Map<String, Tensor> tensors = model(25, 4, 6, 1, 0);
    Path index = sharding(10).save(folder, tensors);
    assertThat(filesIn(folder).subList(0, 3))
        .map(name -> names(folder.resolve(name)))
        .containsExactly(List.of("t0"), List.of("t1", "t2"), List.of("t3", "t4"));
    assertThat(index).hasFileName(INDEX).content().contains("\"total_size\": 36");
    assertSame(reopen(folder), tensors);
  }

  @Test
  void eachSaveOverItsOwnSourceLeavesOnlyItsOwnFiles() throws IOException {
    Map<String, Tensor> original = model(4, 4, 4);
    Map<String, Tensor> tensors = original;
    int[][] limitsAndFileCounts = {
      {12, 1}, {8, 3}, {8, 3}, {8, 3}, {4, 4}, {8, 3}, {12, 1}, {12, 1}
    };
    for (int[] step : limitsAndFileCounts) {
      sharding(step[0]).save(folder, tensors);
      assertSame(tensors, original);
      assertThat(filesIn(folder)).hasSize(step[1]);
      tensors = reopen(folder);
    }
    assertSame(tensors, original);
  }

  @ParameterizedTest
  @ValueSource(ints = {100, 1000})
  void tiedWeightsAreWrittenOnceAndTiedAgain(int largestShard) {
    Map<String, Tensor> tensors = model(100, 100);
    tensors.put("head", scope.alias("head", tensors.get("t1")));
    tensors.put("again", tensors.get("t1"));
    sharding(largestShard).save(folder, tensors);
    assertThat(names(folder)).containsExactly("t0", "t1");
    Map<String, Tensor> saved = reopen(folder);
    assertSame(saved, tensors);
    assertThat(saved.values())
        .filteredOn(saved.get("t1")::sharesStorageWith)
        .extracting(Tensor::name)
        .containsExactly("t1", "head", "again");
  }

  @Test
  void whatTheFormatCannotHoldIsRefusedBeforeAnythingIsWritten() {
    Tensor plain = bytes("plain", 1);
    Map<String, Map<String, Tensor>> refusals =
        Map.of(
            "'w' is q4_0",
                Map.of("w", scope.tensor("w", new ElementType("q4_0", 32, 18), Shape.of(32))),
            "'__metadata__'", Map.of("__metadata__", plain),
            "not valid Unicode", Map.of(String.valueOf(Character.MIN_SURROGATE), plain));
    refusals.forEach(
        (fault, tensors) ->
            assertThatThrownBy(() -> saver.save(folder.resolve("new"), tensors))
                .isInstanceOf(DataException.class)
                .hasMessageContaining(fault));
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void badSettingsAreRefused() {
    assertThatThrownBy(() -> sharding(0)).isInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(() -> saver.withMetadata(Map.of("headroom.tied", "{}")))
        .hasMessageContaining("reserved");
    assertThatThrownBy(() -> Safetensors.elementType("Q4")).hasMessageContainingAll("'Q4'", "BF16");
  }

  @Test
  void fileOfAnotherKindIsNotOverwritten() throws IOException {
    Path config = Files.writeString(folder.resolve("config.json"), "{}");
    assertThatThrownBy(() -> saver.save(config, Map.of()))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("config.json");
    assertThat(config).hasContent("{}");
  }

  @ParameterizedTest
  @CsvSource({"4, 4", "4, 8", "8, 4", "8, 8"})
  void failureInMidSaveLeavesThePreviousSaveWhole(int oldLimit, int newLimit) throws IOException {
    Map<String, Tensor> old = model(4, 4);
    sharding(oldLimit).save(folder, old);
    List<String> files = filesIn(folder);
    Map<String, Tensor> next =
        endingIn(
            scope,
            () -> {
              throw new IOException("cable pulled");
            });
    assertThatThrownBy(() -> sharding(newLimit).save(folder, next))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(folder.toString(), "'last'", "cable pulled");
    assertThat(filesIn(folder)).isEqualTo(files);
    assertSame(reopen(folder), old);
  }

  @Test
  void interruptEndsTheSaveAndLeavesThePreviousOneWhole() throws IOException {
    Map<String, Tensor> old = model(4);
    saver.save(folder, old);
    Map<String, Tensor> next = endingIn(scope, Thread.currentThread()::interrupt);
    assertThatThrownBy(() -> saver.save(folder, next))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("interrupted");
    assertThat(Thread.interrupted()).isTrue();
    assertThat(filesIn(folder)).containsExactly(SINGLE);
    assertSame(reopen(folder), old);
  }

  @Test
  void processKilledInMidSaveLeavesThePreviousSaveWhole() throws Exception {
    Map<String, Tensor> old = model(4, 4);
    sharding(4).save(folder, old);
    Process child =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                StalledSave.class.getName(),
                folder.toString())
            .redirectErrorStream(true)
            .start();
    try {
      assertThat(child.inputReader(UTF_8).lines().anyMatch("stalled"::equals)).isTrue();
      assertThatThrownBy(() -> saver.save(folder, old)).hasMessageContaining("under way");
    } finally {
      child.destroyForcibly().waitFor();
    }
    assertSame(reopen(folder), old);
    sharding(4).save(folder, old);
    assertThat(filesIn(folder)).hasSize(3);
  }

  @Test
  @EnabledIfSystemProperty(
      named = "headroom.large",
      matches = "true",
      disabledReason = "it takes gigabytes; run it with -Dheadroom.large=true")
  void tensorsPastFourGibibytesAreSavedInSmallBudgets() throws IOException {
    long end = 4 * GIB + 10;
    String header = "{%s,%s}".formatted(bytesAt("a", 0, end), bytesAt("b", end, end + 1));
    Path file =
        Models.sparse(folder.resolve(SINGLE), header, Map.of(2 * GIB, 1, end - 1, 2, end, 3));
    try (Listing listing = Safetensors.list(saver.save(file, Safetensors.open(file, scope)))) {
      assertThat(Models.read(listing, "a", 2 * GIB - 1, 3)).containsExactly(0, 1, 0);
      assertThat(Models.read(listing, "a", end - 2, 2)).containsExactly(0, 2);
      assertThat(Models.read(listing, "b")).containsExactly(3);
    }
  }

  /** Writes one shard, and then waits to be killed. */
  static final class StalledSave {
    private StalledSave() {}

    public static void main(String[] arguments) {
      try (Headroom headroom = openRuntime()) {
        Map<String, Tensor> tensors =
            endingIn(
                headroom.newScope("doomed"),
                () -> {
                  System.out.println("stalled");
                  System.in.readAllBytes();
                });
        Safetensors.saver(headroom.store())
            .withLargestShard(new ByteSize(4))
            .save(Path.of(arguments[0]), tensors);
      }
    }
  }

  private interface Mishap {
    void happen() throws IOException;
  }

  /** Two tensors of four bytes. Reading the second brings on the mishap. */
  private static Map<String, Tensor> endingIn(Scope scope, Mishap mishap) {
    Source source =
        new Source() {
          @Override
          public long byteSize() {
            return 4;
          }

          @Override
          public void read(long offset, MemorySegment target) throws IOException {
            mishap.happen();
          }
        };
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    tensors.put("first", scope.tensor("first", ElementType.UINT8, Shape.of(4)));
    tensors.put("last", scope.tensor("last", ElementType.UINT8, Shape.of(4), source));
    return tensors;
  }

  private Saver sharding(long largestBytes) {
    return saver.withLargestShard(new ByteSize(largestBytes));
  }

  private Tensor bytes(String name, int count) {
    return scope.tensor(name, ElementType.UINT8, Shape.of(count), Source.of(counting(count)));
  }

  private Map<String, Tensor> model(int... sizes) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (int size : sizes) {
      String name = "t" + tensors.size();
      byte[] contents = counting(size);
      if (size > 0) {
        // So that tensors of one size cannot pass for each other.
        contents[size - 1] = (byte) tensors.size();
      }
      tensors.put(name, scope.tensor(name, ElementType.UINT8, Shape.of(size), Source.of(contents)));
    }
    return tensors;
  }

  private void assertSame(Map<String, Tensor> actual, Map<String, Tensor> expected) {
    assertThat(actual.keySet()).containsExactlyElementsOf(expected.keySet());
    expected.forEach(
        (name, tensor) -> {
          assertThat(actual.get(name).elementType()).isEqualTo(tensor.elementType());
          assertThat(actual.get(name).shape()).isEqualTo(tensor.shape());
          assertThat(Arrays.mismatch(read(actual.get(name)), read(tensor))).as(name).isEqualTo(-1);
        });
  }
}
