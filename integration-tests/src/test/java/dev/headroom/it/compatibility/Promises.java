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
import java.util.function.Predicate;

/**
 * A file of what programs may depend on, one line each. With {@code -Dheadroom.record=true}, lines
 * that can break no program are added to it. Every other change takes an edit by hand.
 */
record Promises(Path file) {
  private static final Path FOLDER = Run.ROOT.resolve("integration-tests/src/test/promises");

  static Promises named(String name) {
    return new Promises(FOLDER.resolve(name + ".txt"));
  }

  SortedSet<String> lines() throws IOException {
    return new TreeSet<>(Files.exists(file) ? Files.readAllLines(file) : List.of());
  }

  /**
   * Fails unless the lines are those of the file.
   *
   * @param isDemand whether a new line asks something of programs that exist
   */
  void compareWith(Collection<String> current, Predicate<String> isDemand) throws IOException {
    SortedSet<String> recorded = lines();
    List<String> added = current.stream().filter(line -> !recorded.contains(line)).toList();
    assertThat(recorded.stream().filter(line -> !current.contains(line)))
        .as("Gone or changed since %s was recorded, which breaks programs", file.getFileName())
        .isEmpty();
    assertThat(added.stream().filter(isDemand))
        .as(
            "New, and required of existing programs. Give it a default. If only Headroom implements the type, add the line to %s",
            file.getFileName())
        .isEmpty();
    if (Boolean.getBoolean("headroom.record")) {
      recorded.addAll(added);
      Files.write(file, recorded);
    } else {
      assertThat(added)
          .as(
              "Not yet in %s. To keep it for good, run this with -Dheadroom.record=true",
              file.getFileName())
          .isEmpty();
    }
  }
}
