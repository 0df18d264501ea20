package dev.headroom.api.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class JniLibraryTest {
  private static final String NAME = "libbinding.so";
  private static final byte[] LIBRARY = {1, 2, 3};

  @TempDir Path folder;

  /** Returns the file that a binding would have loaded. */
  private Path load() throws IOException {
    Path before = JniLibrary.folder();
    List<Path> loaded = new ArrayList<>();
    JniLibrary.load(
        folder,
        NAME,
        LIBRARY,
        () -> {
          loaded.add(JniLibrary.folder().resolve(NAME));
          assertThat(loaded.getFirst()).hasBinaryContent(LIBRARY);
        });
    assertThat(JniLibrary.folder()).isEqualTo(before);
    return loaded.getFirst();
  }

  @Test
  void aStaleLibraryIsReplaced() throws IOException {
    Path stale = Files.writeString(folder.resolve(NAME), "cut short");
    assertThat(load()).isEqualTo(stale);
    assertThat(folder.toFile().list()).containsExactly(NAME);
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "It uses POSIX permissions")
  void theRightLibraryIsReplacedIfOthersCouldChangeIt() throws IOException {
    Path library = Files.write(folder.resolve(NAME), LIBRARY);
    Files.setPosixFilePermissions(library, PosixFilePermissions.fromString("rw-rw-rw-"));
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(load())))
        .isEqualTo("rw-r--r--");

    Files.createSymbolicLink(library, Files.move(library, folder.resolve("elsewhere")));
    assertThat(Files.isSymbolicLink(load())).isFalse();
  }

  @Test
  void whatCannotBeReplacedIsAvoidedAndNothingIsLeft() throws IOException {
    Files.createDirectories(folder.resolve(NAME).resolve("in the way"));
    assertThat(load().getParent()).isNotEqualTo(folder);
    assertThat(folder.toFile().list()).containsExactly(NAME);
  }
}
