package dev.headroom.it.compatibility;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * A file of what the user docs have shown, one line each. Every change but the recording of a line
 * that can break no program takes an edit by hand.
 */
record Promises(Path file, boolean isRecording) {
  private static final Path FOLDER = Run.ROOT.resolve("integration-tests/src/test/promises");

  static Promises named(String name) {
    return new Promises(FOLDER.resolve(name + ".txt"), Boolean.getBoolean("headroom.record"));
  }

  SortedSet<String> lines() throws IOException {
    return new TreeSet<>(Files.exists(file) ? Files.readAllLines(file) : List.of());
  }

  /**
   * Fails unless the build has all the file's lines, and the file has all that is shown.
   *
   * @param built all that the build has
   * @param shown those that the user docs show
   * @param demands those that, if new, ask something of programs that exist
   */
  void compareWith(Collection<String> built, Collection<String> shown, Collection<String> demands)
      throws IOException {
    SortedSet<String> recorded = lines();
    assertThat(recorded.stream().filter(line -> !built.contains(line)))
        .as(
            "Gone or changed, which breaks programs. If users gain by it, give the upgrade step in CHANGELOG.md and remove the line from %s",
            file.getFileName())
        .isEmpty();
    assertThat(demands.stream().filter(line -> !recorded.contains(line)))
        .as(
            "New, and required of existing programs. Give it a default, or give the upgrade step in CHANGELOG.md and add the line to %s. A type is free to grow if its Javadoc says '%s it'",
            file.getFileName(), Signatures.ONLY_HEADROOM)
        .isEmpty();
    if (!isRecording) {
      assertThat(shown.stream().filter(line -> !recorded.contains(line)))
          .as(
              "Shown by the user docs, and not yet in %s. To promise it, run this with -Dheadroom.record=true",
              file.getFileName())
          .isEmpty();
    } else if (recorded.addAll(shown)) {
      Files.write(file, recorded);
    }
  }
}
