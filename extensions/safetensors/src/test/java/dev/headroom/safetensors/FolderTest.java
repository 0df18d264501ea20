package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.FIRST;
import static dev.headroom.safetensors.Models.INDEX;
import static dev.headroom.safetensors.Models.SECOND;
import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.assertRefused;
import static dev.headroom.safetensors.Models.bytesAt;
import static dev.headroom.safetensors.Models.counting;
import static dev.headroom.safetensors.Models.filesIn;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static dev.headroom.safetensors.Models.openFilesIn;
import static dev.headroom.safetensors.Models.sharded;
import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FolderTest {
  @TempDir Path folder;

  @Test
  void shardedModelOpensByFolderIndexOrName() throws IOException {
    for (Path path : List.of(sharded(folder), folder, folder.resolve(SINGLE))) {
      try (Listing listing = Safetensors.list(path)) {
        assertThat(listing.path()).isEqualTo(folder.resolve(INDEX));
        assertThat(listing.entries())
            .extracting(Entry::file)
            .containsExactly(folder.resolve(FIRST), folder.resolve(SECOND));
        assertThat(Models.read(listing, "b")).isEqualTo(counting(4));
      }
    }
  }

  @Test
  void indexSavedOnWindowsReadsTheSame() throws IOException {
    Path index = sharded(folder);
    String text = Files.readString(index);
    Files.writeString(index, "\uFEFF" + text.replace("\n", "\r\n"));
    assertThat(names(folder)).containsExactly("a", "b");
    Files.writeString(index, text, UTF_16);
    assertRefused(folder, INDEX, "not UTF-8");
  }

  @Test
  void missingShardIsNamedWithItsTensor() throws IOException {
    sharded(folder);
    Files.delete(folder.resolve(SECOND));
    assertRefused(folder, SECOND, "missing", "'b'");
    assertThat(openFilesIn(folder)).isEmpty();
  }

  @Test
  void truncatedShardIsNamedWithItsTensor() throws IOException {
    sharded(folder);
    Models.file(folder.resolve(SECOND), "{" + bytesAt("b", 0, 4) + "}", 3);
    assertRefused(folder, SECOND, "truncated", "'b'");
    assertThat(openFilesIn(folder)).isEmpty();
  }

  @Test
  void shardThatLacksItsTensorIsRefused() throws IOException {
    sharded(folder);
    holding(folder.resolve(SECOND), "c");
    assertRefused(folder, SECOND, "lacks tensor 'b'", INDEX);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "'a':'x','a':'y' | names 'a' twice",
        "'a':1 | tensor 'a' must be a string",
        "`` | no tensors",
        "'a' | not valid JSON"
      })
  void malformedIndexIsRefused(String places, String fault) throws IOException {
    assertRefused(Models.index(folder, places), INDEX, fault);
  }

  @Test
  void oversizedIndexIsRefusedUnread() throws IOException {
    try (RandomAccessFile index = new RandomAccessFile(folder.resolve(INDEX).toFile(), "rw")) {
      index.setLength(100_000_001);
    }
    assertRefused(folder, INDEX, "past the limit");
  }

  @Test
  void indexCannotNameAFileOutsideItsFolder() throws IOException {
    String outside = holding(folder.resolve("x"), "a").toString().replace('\\', '/');
    Path model = Files.createDirectory(folder.resolve("model"));
    for (String shard :
        List.of("../x", "sub/../../x", "..\\\\x", "C:x", "..", ".", "", "x\\u0000", outside)) {
      Models.index(model, "'a':'" + shard + "'");
      assertRefused(model, INDEX, "'a'", "inside the index's folder");
    }
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Making a link takes a privilege")
  void linksOfAModelCacheWork() throws IOException {
    Path blobs = Files.createDirectory(folder.resolve("blobs"));
    Path snapshot = Files.createDirectory(folder.resolve("snapshot"));
    sharded(blobs);
    int hash = 0;
    for (String name : filesIn(blobs)) {
      Files.move(blobs.resolve(name), blobs.resolve("blob" + hash));
      Files.createSymbolicLink(snapshot.resolve(name), Path.of("../blobs/blob" + hash++));
    }
    assertThat(names(snapshot)).containsExactly("a", "b");
    Files.delete(blobs.resolve("blob0"));
    assertRefused(snapshot, FIRST, "missing");
  }

  @Test
  void folderInPlaceOfAShardIsRefused() throws IOException {
    Files.createDirectory(folder.resolve(FIRST));
    assertRefused(Models.index(folder, "'a':'" + FIRST + "'"), FIRST, "not a regular file");
  }

  @Test
  void folderWithNoModelSaysWhatItHolds() throws IOException {
    assertRefused(folder.resolve("absent"), "absent", "no such file");
    assertRefused(folder, folder.toString(), "no model");
    Files.createFile(folder.resolve("pytorch_model.bin"));
    assertRefused(folder, "pytorch_model.bin", "convert");
    holding(folder.resolve(FIRST), "a");
    assertRefused(folder, FIRST, "but no *.safetensors.index.json");
  }

  @Test
  void folderGivesItsOnlyModelOrElseTheStandardOne() throws IOException {
    holding(folder.resolve("Adapter.SAFETENSORS"), "adapter");
    Files.createFile(folder.resolve("._Adapter.SAFETENSORS"));
    assertThat(names(folder)).containsExactly("adapter");
    holding(folder.resolve("optimizer.safetensors"), "moment");
    assertRefused(folder, "several models", "Adapter.SAFETENSORS", "optimizer.safetensors");
    holding(folder.resolve(SINGLE), "weight");
    assertThat(names(folder)).containsExactly("weight");
  }

  @Test
  void singleFileBesideShardsIsAmbiguous() throws IOException {
    sharded(folder);
    holding(folder.resolve(SINGLE), "c");
    assertRefused(folder, "several models", INDEX);
    assertThat(names(folder.resolve(SINGLE))).containsExactly("c");
    assertThat(names(folder.resolve(INDEX))).containsExactly("a", "b");
  }

  @Test
  void singleFileBesideItsOwnIndexOrOneWithoutShardsIsOneModel() throws IOException {
    holding(folder.resolve(SINGLE), "c");
    Models.index(folder, "'c':'./" + SINGLE + "'");
    assertThat(names(folder)).containsExactly("c");
    Models.index(folder, "'a':'" + FIRST + "'");
    assertThat(names(folder)).containsExactly("c");
  }
}
