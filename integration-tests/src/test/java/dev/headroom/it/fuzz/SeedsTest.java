package dev.headroom.it.fuzz;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Replays the fuzzer's seeds and past findings, whose names say what must become of them. */
@DisabledOnOs(value = OS.WINDOWS, disabledReason = "Making a link takes a privilege")
class SeedsTest {
  private static final Path SEEDS = Path.of("src/test/fuzz");

  @TempDir Path scratch;

  @TestFactory
  List<DynamicTest> eachSeedIsAcceptedOrRefusedAsItsNameSays() throws IOException {
    List<DynamicTest> tests = new ArrayList<>();
    for (Parser parser : Parser.values()) {
      try (Stream<Path> seeds = Files.list(SEEDS.resolve(parser.toString()))) {
        seeds
            .sorted()
            .map(seed -> dynamicTest(SEEDS.relativize(seed).toString(), () -> replay(parser, seed)))
            .forEach(tests::add);
      }
    }
    return tests;
  }

  private void replay(Parser parser, Path seed) throws IOException {
    byte[] input = Files.readAllBytes(seed);
    try (Target target = parser.open(Files.createTempDirectory(scratch, parser.toString()))) {
      boolean accepted = target.accepts(input);
      assertThat(seed.getFileName().toString()).startsWith(accepted ? "accepted-" : "refused-");
      if (accepted) {
        target.use(input);
      }
    }
  }
}
