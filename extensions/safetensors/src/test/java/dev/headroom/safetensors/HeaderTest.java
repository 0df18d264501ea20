package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.GIB;
import static dev.headroom.safetensors.Models.INDEX;
import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.assertRefused;
import static dev.headroom.safetensors.Models.bytesAt;
import static dev.headroom.safetensors.Models.counting;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.headroom.api.DataException;
import dev.headroom.api.Shape;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class HeaderTest {
  @TempDir Path folder;

  @Test
  void readsEveryTypeThatTheReferenceLibraryWrites() throws IOException {
    try (Listing listing = Safetensors.list(Models.reference(folder))) {
      assertThat(listing.metadata()).isEqualTo(Map.of("format", "pt", "note", "größe"));
      List<Entry> matrices =
          listing.entries().stream().filter(e -> e.shape().elementCount() > 1).toList();
      assertThat(matrices).hasSize(20);
      for (Entry entry : matrices) {
        // PyTorch counts a pair of 4-bit floats as one element.
        assertThat(entry.elementType().name()).isEqualTo(entry.name().replace("_x2", ""));
        assertThat(entry.shape()).isEqualTo(Shape.of(2, entry.name().endsWith("_x2") ? 6 : 3));
        assertThat(Models.read(listing, entry.name()))
            .isEqualTo(
                entry.name().equals("bool")
                    ? new byte[] {0, 1, 0, 1, 0, 1}
                    : counting(6 * entry.elementType().blockBytes()));
      }
    }
  }

  @Test
  void scalarsAndEmptyTensorsAreLegal() throws IOException {
    try (Listing listing = Safetensors.list(Models.reference(folder))) {
      assertThat(listing.find("scalar").orElseThrow().shape()).isEqualTo(Shape.of());
      assertThat(Models.read(listing, "scalar")).containsExactly(0, 0, 0xc0, 0x3f);
      assertThat(listing.find("empty").orElseThrow().shape()).isEqualTo(Shape.of(0, 4));
      assertThat(Models.read(listing, "empty")).isEmpty();
    }
  }

  @Test
  void unalignedDataInAnyOrderIsLegal() throws IOException {
    String header =
        "{'wide':{'data_offsets':[1,9],'other':[{}],'shape':[1],'dtype':'F64'},%s,%s}"
            .formatted(bytesAt("none", 1, 1), bytesAt("narrow", 0, 1));
    try (Listing listing = Safetensors.list(Models.file(folder.resolve(SINGLE), header, 9))) {
      assertThat(listing.entries())
          .extracting(Entry::name)
          .containsExactly("wide", "none", "narrow");
      assertThat(Models.read(listing, "wide")).containsExactly(1, 2, 3, 4, 5, 6, 7, 8);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"F6_E2M3", "F6_E3M2"})
  void fourSixBitFloatsTakeThreeBytes(String dtype) throws IOException {
    String header = "{'w':{'dtype':'%s','shape':[2,4],'data_offsets':[0,6]}}".formatted(dtype);
    try (Listing listing = Safetensors.list(Models.file(folder.resolve(SINGLE), header, 6))) {
      assertThat(listing.entries().getFirst().elementType())
          .isEqualTo(Safetensors.elementType(dtype));
      assertThat(Models.read(listing, "w")).isEqualTo(counting(6));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"{}", "{}      ", "{'__metadata__':null}", "{'__metadata__':{'a':''}}"})
  void fileWithNoTensorsIsLegal(String header) throws IOException {
    assertThat(names(Models.file(folder.resolve(SINGLE), header, 0))).isEmpty();
  }

  @Test
  void lengthThatStartsLikeAPickleIsLegal() throws IOException {
    assertThat(names(Models.file(folder.resolve(SINGLE), "{}" + " ".repeat(0x280 - 2), 0)))
        .isEmpty();
  }

  @Test
  void sizesAndOffsetsPastTwoAndFourGibibytesWork() throws IOException {
    String header =
        "{%s,%s,%s}"
            .formatted(
                bytesAt("a", 0, 3 * GIB),
                bytesAt("b", 3 * GIB, 8 * GIB),
                bytesAt("c", 8 * GIB, 8 * GIB + 2));
    Map<Long, Integer> marks = Map.of(2 * GIB, 1, 7 * GIB, 2, 8 * GIB - 1, 3, 8 * GIB + 1, 4);
    try (Listing listing = Safetensors.list(Models.sparse(folder.resolve(SINGLE), header, marks))) {
      assertThat(listing.find("b").orElseThrow().source().byteSize()).isEqualTo(5 * GIB);
      assertThat(Models.read(listing, "a", 2 * GIB - 1, 3)).containsExactly(0, 1, 0);
      assertThat(Models.read(listing, "b", 4 * GIB - 1, 3)).containsExactly(0, 2, 0);
      assertThat(Models.read(listing, "b", 5 * GIB - 1, 1)).containsExactly(3);
      assertThat(Models.read(listing, "c")).containsExactly(0, 4);
    }
  }

  static Stream<Arguments> badHeaders() {
    String w = bytesAt("w", 0, 4);
    return Stream.of(
        arguments("[]", "the header must be a JSON object"),
        arguments("{" + w, "not valid JSON"),
        arguments("{" + w + ",}", "not valid JSON"),
        arguments("{" + w + "}{}", "not valid JSON"),
        arguments("{w:1}", "not valid JSON"),
        arguments("{'w':{'x':" + "[".repeat(100_000), "nested deeper than 64"),
        arguments("{" + w + "," + w + "}", "names 'w' twice"),
        arguments("{'w':{'dtype':'U8','dtype':'I8'}}", "tensor 'w' names 'dtype' twice"),
        arguments("{'w':3}", "tensor 'w' must be a JSON object"),
        arguments("{'w':{'dtype':'U8','shape':[4]}}", "tensor 'w' needs"),
        arguments(
            "{'__metadata__':{'step':3}," + w + "}", "'step' in the metadata must be a string"),
        arguments(tensor("F128", "1", "0,4"), "tensor 'w' has unknown dtype 'F128'"),
        arguments(tensor("F32", "2", "0,4"), "tensor 'w' is F32 [2], which takes 8 bytes"),
        arguments(tensor("U8", "4", "4,0"), "tensor 'w' is U8 [4]"),
        arguments(tensor("U8", "4", "4"), "tensor 'w' needs"),
        arguments(tensor("U8", "4", "0,4,4"), "of tensor 'w' has more than 2"),
        arguments(tensor("U8", "-4", "0,4"), "of tensor 'w' holds '-4'"),
        arguments(tensor("U8", "4.5", "0,4"), "of tensor 'w' holds '4.5'"),
        arguments(tensor("U8", "'4'", "0,4"), "of tensor 'w' must be a list of numbers"),
        arguments(tensor("U8", "1,".repeat(256) + "4", "0,4"), "of tensor 'w' has more than 256"),
        arguments(tensor("U8", "4", "0,9223372036854775808"), "holds '9223372036854775808'"),
        // Each of these is 4 bytes, modulo 2^64.
        arguments(tensor("U8", "4611686018427387905,4", "0,4"), "'w' has an impossible shape"),
        arguments(tensor("F32", "4611686018427387905", "0,4"), "'w' has an impossible shape"),
        arguments(tensor("F4", "7", "0,4"), "'w' has an impossible shape"),
        arguments("{" + w + "," + bytesAt("v", 2, 4) + "}", "'v' overlaps tensor 'w'"),
        arguments("{" + w + "," + bytesAt("v", 0, 4) + "}", "'v' overlaps tensor 'w'"),
        arguments("{" + bytesAt("w", 1, 4) + "}", "'w' follows a hole of 1 bytes"),
        arguments("{" + bytesAt("w", 0, 1) + "}", "3 bytes after tensor 'w'"),
        arguments("{" + bytesAt("w", 0, Long.MAX_VALUE) + "}", "truncated in tensor 'w'"),
        arguments("{" + bytesAt("a\\n" + "b".repeat(9000), 1, 4) + "}", "tensor 'a?bbb"),
        arguments(tied("{\\'v\\':\\'u\\'}"), "'v' is tied to 'u', which the file lacks"),
        arguments(tied("{\\'w\\':\\'w\\'}"), "'w' is a tied name, and names another"),
        arguments(tied("{"), "metadata 'headroom.tied' is not valid JSON"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("badHeaders")
  void badHeaderIsRefusedByFileAndTensor(String header, String fault) throws IOException {
    Path file = Models.file(folder.resolve(SINGLE), header, 4);
    assertRefused(file, file.toString(), fault);
  }

  @ParameterizedTest
  @CsvSource({
    "0, format allows",
    "-1, 18446744073709551615",
    "100000001, format allows",
    "4294967298, format allows",
    "100000000, truncated",
    "3, truncated"
  })
  void headerLengthIsNeverTrusted(long length, String fault) throws IOException {
    byte[] bytes = Models.encode("{}", new byte[0]);
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).putLong(length);
    assertRefused(Files.write(folder.resolve(SINGLE), bytes), SINGLE, fault);
  }

  @Test
  void fileCutAtAnyByteIsRefused() throws IOException {
    byte[] whole = Files.readAllBytes(holding(folder.resolve(SINGLE), "w"));
    for (int length = 0; length < whole.length; length++) {
      assertRefused(
          Files.write(folder.resolve(SINGLE), Arrays.copyOf(whole, length)), SINGLE, "truncated");
    }
  }

  @Test
  void headerThatIsNotUtf8IsRefused() throws IOException {
    byte[] bytes = Models.encode("{" + bytesAt("w", 0, 0) + "}", new byte[0]);
    bytes[10] = (byte) 0xff;
    assertRefused(Files.write(folder.resolve(SINGLE), bytes), SINGLE, "not UTF-8");
  }

  static Stream<Arguments> lookalikes() {
    return Stream.of(
        arguments("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        arguments("PK\3\4\0\0\b\b\0\0\0\0", "pickle"),
        arguments("\200\2\212\nl\374\234F\371 j", "pickle"),
        arguments("GGUF\3\0\0\0\0\0", "GGUF"),
        arguments("\n<!DOCTYPE html><html>", "web page"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("lookalikes")
  void otherKindOfFileIsNamed(String contents, String kind) throws IOException {
    assertRefused(Files.writeString(folder.resolve(SINGLE), contents, ISO_8859_1), SINGLE, kind);
    assertRefused(Files.writeString(folder.resolve(INDEX), contents, ISO_8859_1), INDEX, kind);
  }

  @Test
  void damagedHeaderIsReadableOrRefusedButNeverCrashes() throws IOException {
    byte[] whole = Files.readAllBytes(Models.reference(folder));
    byte[] alphabet = "{}[],:\"\\-.e0189 \0".getBytes(UTF_8);
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 400; round++) {
      byte[] bytes = whole.clone();
      bytes[random.nextInt(bytes.length)] = alphabet[random.nextInt(alphabet.length)];
      try (Listing listing = Safetensors.list(Files.write(folder.resolve(SINGLE), bytes))) {
        for (Entry entry : listing.entries()) {
          assertThat(Models.read(listing, entry.name()))
              .hasSize((int) entry.elementType().byteSize(entry.shape()));
        }
      } catch (DataException e) {
        assertThat(e).hasMessageContaining(SINGLE);
        refused++;
      }
    }
    assertThat(refused).isBetween(100, 399);
  }

  private static String tensor(String dtype, String shape, String offsets) {
    return "{'w':{'dtype':'%s','shape':[%s],'data_offsets':[%s]}}".formatted(dtype, shape, offsets);
  }

  private static String tied(String ties) {
    return "{'__metadata__':{'headroom.tied':'%s'},%s}".formatted(ties, bytesAt("w", 0, 4));
  }
}
