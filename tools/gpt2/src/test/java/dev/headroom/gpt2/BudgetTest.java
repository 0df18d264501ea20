package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class BudgetTest {
  private static final Config CONFIG = Config.ofBytes(200, 3, 180, 12);
  private static final long TOO_SMALL = 1 << 20;

  @Test
  void trainingAtTheAdvisedBudgetGivesTheSameBits() {
    expectSameAtAdvisedBudget(model -> Fixtures.losses(model, Fixtures.TEXT, 2, 50, 1e-3, 3));
  }

  @Test
  void adviceCoversActivationsThatOutgrowTheWeights() {
    expectSameAtAdvisedBudget(model -> Fixtures.losses(model, Fixtures.TEXT, 1, 200, 1e-3, 2));
  }

  @Test
  void generatingAtTheAdvisedBudgetGivesTheSameTokens() {
    expectSameAtAdvisedBudget(model -> Fixtures.tokens(model, "To be or not ".repeat(14), 6));
  }

  @Test
  void threadCountChangesNoBit() {
    Function<Model, double[]> job = model -> Fixtures.losses(model, Fixtures.TEXT, 2, 70, 1e-3, 3);
    assertThat(run(Fixtures.ROOMY, 5, job)).containsExactly(run(Fixtures.ROOMY, 1, job));
  }

  @Test
  void roomyRunMovesOnlyTokensAndLossesAfterItsFirstStep() {
    try (Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);
        Model model = Model.open(headroom, Fixtures.TINY, 2);
        Trainer trainer = model.trainer(Fixtures.TEXT, 2, 16, 1e-3)) {
      assertThat(trainer.step().bytesToDevice()).isGreaterThan(4 * model.config().parameterCount());
      Trainer.Step step = trainer.step();
      assertThat(step.bytesToDevice()).isEqualTo(2 * 32 * Integer.BYTES);
      assertThat(step.bytesFromDevice()).isEqualTo(32 * Float.BYTES);
      assertThat(step.stallSeconds()).isStrictlyBetween(0.0, step.seconds());
      // Only the parameters, their two moments, and the tokens and losses outlive a step.
      assertThat(headroom.store().statistics().tensorBytes())
          .isEqualTo(3 * 4 * model.config().parameterCount() + 3 * 32 * 4);
    }
  }

  private static void expectSameAtAdvisedBudget(Function<Model, Object> job) {
    OutOfBudgetException refusal;
    try (Headroom headroom = Fixtures.runtime(TOO_SMALL);
        Model model = Model.fresh(headroom, CONFIG, 7, 2)) {
      refusal = catchThrowableOfType(OutOfBudgetException.class, () -> job.apply(model));
      assertThat(headroom.store().statistics().bytesToDevice()).isZero();
      assertThat(headroom.store().statistics().tensorBytes())
          .isEqualTo(4 * CONFIG.parameterCount());
    }
    long advised = refusal.sufficientBytes().orElseThrow();
    String shown = refusal.getMessage().replaceAll(".*raise it to (.*) or more", "$1");
    assertThat(ByteSize.parse(shown).bytes()).isBetween(advised, advised + advised / 50);

    Object expected = run(Fixtures.ROOMY, 2, job);
    try (Headroom headroom = Fixtures.runtime(advised);
        Model model = Model.fresh(headroom, CONFIG, 7, 2)) {
      assertThat(job.apply(model)).isEqualTo(expected);
      assertThat(headroom.store().statistics().peakUsedTensorBytes()).isGreaterThan(2 * advised);
      assertThat(headroom.pool().statistics().peakReservedBytes()).isLessThanOrEqualTo(advised);
    }
  }

  private static <T> T run(long budget, int threads, Function<Model, T> job) {
    try (Headroom headroom = Fixtures.runtime(budget);
        Model model = Model.fresh(headroom, CONFIG, 7, threads)) {
      return job.apply(model);
    }
  }
}
