package dev.headroom.safetensors;

import static dev.headroom.safetensors.Models.SINGLE;
import static dev.headroom.safetensors.Models.bytesAt;
import static dev.headroom.safetensors.Models.counting;
import static dev.headroom.safetensors.Models.holding;
import static dev.headroom.safetensors.Models.names;
import static dev.headroom.safetensors.Models.openFilesIn;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.store.Source;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class OpenFileTest {
  private static final int SIZE = 600_000;

  @TempDir Path folder;
  private Path file;
  private Listing listing;
  private Source source;

  @BeforeEach
  void open() throws IOException {
    file = Models.file(folder.resolve(SINGLE), "{" + bytesAt("w", 0, SIZE) + "}", SIZE);
    listing = Safetensors.list(file);
    source = listing.entries().getFirst().source();
  }

  @AfterEach
  void close() {
    listing.close();
  }

  @Test
  void fillsEveryKindOfSegment() throws IOException {
    try (Arena confined = Arena.ofConfined();
        Arena shared = Arena.ofShared()) {
      for (MemorySegment target :
          List.of(
              confined.allocate(SIZE),
              shared.allocate(SIZE),
              MemorySegment.ofArray(new float[SIZE / 4]))) {
        source.read(0, target);
        assertThat(target.toArray(ValueLayout.JAVA_BYTE)).isEqualTo(counting(SIZE));
      }
    }
  }

  @Test
  void readPastTheTensorIsRefused() {
    assertThatThrownBy(() -> Models.read(listing, "w", SIZE - 1, 2))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> Models.read(listing, "w", -1, 1))
        .isInstanceOf(IndexOutOfBoundsException.class);
  }

  @Test
  void staysReadableOnceReplacedOrDeleted() throws IOException {
    Files.move(holding(folder.resolve("next"), "v"), file, StandardCopyOption.ATOMIC_MOVE);
    assertThat(Models.read(listing, "w")).isEqualTo(counting(SIZE));
    Files.delete(file);
    assertThat(Models.read(listing, "w")).isEqualTo(counting(SIZE));
  }

  @Test
  void interruptClosesNothingAndIsKept() throws IOException {
    Thread.currentThread().interrupt();
    byte[] bytes = Models.read(listing, "w");
    List<String> listed = names(file);
    assertThat(Thread.interrupted()).isTrue();
    assertThat(listed).containsExactly("w");
    assertThat(bytes).isEqualTo(counting(SIZE)).isEqualTo(Models.read(listing, "w"));
  }

  @Test
  void interruptsInMidReadSpoilNoReader() throws Exception {
    byte[] expected = counting(SIZE);
    FutureTask<Void> reads =
        new FutureTask<>(
            () -> {
              for (int round = 0; round < 200; round++) {
                Thread.interrupted();
                assertThat(Arrays.mismatch(Models.read(listing, "w"), expected)).isEqualTo(-1);
              }
              return null;
            });
    Thread reader = Thread.ofPlatform().start(reads);
    while (!reads.isDone()) {
      assertThat(Arrays.mismatch(Models.read(listing, "w"), expected)).isEqualTo(-1);
      reader.interrupt();
    }
    reads.get();
  }

  @Test
  void fileThatShrinksIsNamed() throws IOException {
    try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
      open.setLength(1000);
    }
    assertThatThrownBy(() -> Models.read(listing, "w")).hasMessageContainingAll(SINGLE, "shrunk");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Java gives files no identity there")
  void fileRewrittenInPlaceIsNamed() throws IOException {
    Files.write(file, new byte[(int) Files.size(file)]);
    // The file system's clock may not have moved yet.
    Files.setLastModifiedTime(file, FileTime.fromMillis(0));
    assertThatThrownBy(() -> Models.read(listing, "w")).hasMessageContainingAll(SINGLE, "changed");
  }

  @Test
  void closingReleasesTheFile() throws IOException {
    assertThat(openFilesIn(folder)).isNotEmpty();
    listing.close();
    assertThat(openFilesIn(folder)).isEmpty();
    assertThatThrownBy(() -> Models.read(listing, "w")).hasMessageContainingAll(SINGLE, "closed");
  }
}
