package dev.headroom.it.product;

import static dev.headroom.it.support.Run.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Trainer;
import dev.headroom.it.support.Run;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Training in an eighth of its memory, with the bytes counted outside the runtime. */
class BudgetAtTheBackendTest {
  private static final boolean LARGE = Boolean.getBoolean("headroom.large");

  /** The standard run among the large tests, and otherwise one of the same depth. */
  private static final Config CONFIG =
      LARGE ? Config.ofBytes(128, 12, 384, 6) : Config.ofBytes(32, 12, 72, 6);

  private record Outcome(List<Double> losses, long peakBytes) {}

  @ParameterizedTest
  @ValueSource(strings = {"host", "opencl"})
  void anEighthOfThePeakGivesTheSameLossesWithinIt(String backend) {
    Run.requireBackend(backend);
    Outcome free = train(backend, ByteSize.ofGibibytes(2));
    ByteSize eighth = new ByteSize(free.peakBytes() / 8);
    Outcome tight = train(backend, eighth);
    assertThat(tight.losses()).isEqualTo(free.losses());
    assertThat(tight.peakBytes()).isPositive().isLessThanOrEqualTo(eighth.bytes());
  }

  private static Outcome train(String name, ByteSize budget) {
    Backend backend =
        Headroom.backends().stream()
            .filter(each -> each.name().equals(name))
            .findFirst()
            .orElseThrow();
    try (Device real = backend.open(0)) {
      CountingDevice counted = new CountingDevice(real);
      List<Double> losses;
      try (Headroom headroom =
              Headroom.builder()
                  .device(counted.device())
                  .virtualMemory(false)
                  .deviceBudget(budget)
                  .open();
          Model model = Model.fresh(counted.unwrapping(headroom), CONFIG, 0, 2);
          Trainer trainer =
              model.trainer(
                  model.tokenizer().read(List.of(Path.of(TEXT))), 4, CONFIG.positions(), 1e-3)) {
        losses = Stream.generate(() -> trainer.step().loss()).limit(3).toList();
      }
      assertThat(counted.liveBytes()).isZero();
      return new Outcome(losses, counted.peakBytes());
    }
  }
}
