package dev.headroom.it.kill;

import static dev.headroom.api.ElementType.UINT8;
import static dev.headroom.it.kill.Updater.SIDE;
import static dev.headroom.it.kill.Updater.STEPS_OF_A_PASS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.npy.Npy;
import dev.headroom.store.Source;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a .npy file holds after the process that was updating it is killed. */
@Tag("long")
class KilledUpdateTest {
  private static final Shape SHAPE = Shape.of(SIDE, SIDE, SIDE);
  private static final int KILLS = Integer.getInteger("headroom.kills", 2);

  /** Few enough for a byte to count them. */
  private static final int MOST_PASSES = 100;

  @TempDir Path folder;
  private Path file;

  @BeforeEach
  void saveRandomBytes() {
    file = folder.resolve("cube.npy");
    byte[] bytes = new byte[(int) SHAPE.elementCount()];
    new SplittableRandom(0).nextBytes(bytes);
    try (Headroom headroom = Headroom.builder().backend("host").open()) {
      Tensor cube = headroom.newScope("arrays").tensor("cube", UINT8, SHAPE, Source.of(bytes));
      Npy.save(file, headroom.store(), cube);
    }
  }

  @Test
  void afterAFlushAllIsNew() throws Exception {
    assertThat(kill(STEPS_OF_A_PASS, STEPS_OF_A_PASS).passesOfBytes()).containsExactly(1);
  }

  @Test
  void betweenFlushesSomeBytesAreOldAndTheOthersNew() throws Exception {
    int steps = STEPS_OF_A_PASS + STEPS_OF_A_PASS * 3 / 4;
    assertThat(kill(steps, steps).passesOfBytes()).containsExactlyInAnyOrder(1, 2);
  }

  @Test
  void atAnyMomentWhatWasFlushedIsThereAndEveryOtherByteIsOldOrNew() throws Exception {
    for (int seed = 0; seed < KILLS; seed++) {
      int step = new SplittableRandom(seed).nextInt(1, 3 * STEPS_OF_A_PASS);
      Outcome left = kill(MOST_PASSES * STEPS_OF_A_PASS, step);
      assertThat(left.passesOfBytes())
          .as("killed after step %d", step)
          .isSubsetOf(left.flushes(), left.flushes() + 1);
    }
  }

  /**
   * @param flushes those that had returned
   * @param passesOfBytes the distinct numbers of passes that the file's bytes have been through
   */
  private record Outcome(int flushes, List<Integer> passesOfBytes) {}

  private Outcome kill(int mostSteps, int afterStep) throws IOException, InterruptedException {
    byte[] before = Files.readAllBytes(file);
    int flushes = runAndKill(mostSteps, afterStep) / STEPS_OF_A_PASS;
    byte[] after = Files.readAllBytes(file);

    int dataAt = before.length - (int) SHAPE.elementCount();
    assertThat(after.length).isEqualTo(before.length);
    assertThat(Arrays.copyOf(after, dataAt)).isEqualTo(Arrays.copyOf(before, dataAt));
    assertThat(Npy.describe(file)).isEqualTo(new Npy.Description(UINT8, SHAPE, false));
    try (Stream<Path> files = Files.list(folder)) {
      assertThat(files).containsExactly(file);
    }
    return new Outcome(
        flushes,
        IntStream.range(dataAt, after.length)
            .mapToObj(at -> (after[at] - before[at]) & 0xff)
            .distinct()
            .toList());
  }

  /** Returns the steps that it finished, since it runs on until the signal arrives. */
  private int runAndKill(int mostSteps, int afterStep) throws IOException, InterruptedException {
    Process updater =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                Updater.class.getName(),
                file.toString(),
                Integer.toString(mostSteps))
            .redirectErrorStream(true)
            .start();
    StringBuilder complaints = new StringBuilder();
    int steps = 0;
    try (BufferedReader output = updater.inputReader(UTF_8)) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        if (!line.equals(Integer.toString(steps + 1))) {
          complaints.append(line).append('\n');
        } else if (++steps == afterStep) {
          // Through the handle, since the process would also close the pipe with lines in it.
          updater.toHandle().destroyForcibly();
        }
      }
    } finally {
      updater.destroyForcibly().waitFor();
    }
    assertThat(steps).as("%s", complaints).isGreaterThanOrEqualTo(afterStep);
    return steps;
  }
}
