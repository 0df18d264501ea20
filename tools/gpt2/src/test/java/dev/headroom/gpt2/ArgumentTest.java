package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.tokenizer.Tokenizer;
import java.util.NoSuchElementException;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArgumentTest {
  private final Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);
  private final Model model = Model.fresh(headroom, Config.ofBytes(8, 1, 6, 2), 0, 1);

  @AfterEach
  void refusalLeftNothingBehind() {
    try (headroom) {
      model.close();
      assertThat(headroom.store().statistics().tensorBytes()).isZero();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "8, 1, 10, 3, 3 heads do not divide a width of 10",
    "8, 0, 10, 2, layers must be at least 1",
    "8, 1, -4, 2, width must be at least 1",
    "8, 1, 10, 0, heads must be at least 1",
    "0, 1, 10, 2, context must be at least 1",
    "8, 2000000000, 10, 2, layers are too many",
    "8, 1, 1073741824, 2, smaller width",
    "2147483647, 1, 10, 2, smaller width or context"
  })
  void refusesSizesThatMakeNoModel(int positions, int layers, int width, int heads, String cause) {
    expectRefusal(() -> Config.ofBytes(positions, layers, width, heads), cause);
  }

  @ParameterizedTest
  @CsvSource({
    "8, 1, 8, 0.1, give more text",
    "0, 1, 1, 0.1, The text has 0 tokens",
    "99, 1, 9, 0.1, the model's 8 positions",
    "99, 0, 8, 0.1, batch must be at least 1",
    "99, 1, 0, 0.1, context must be at least 1",
    "99, 2147483647, 8, 0.1, A batch",
    "99, 2000000, 8, 0.1, An activation",
    "99, 1, 8, -0.1, learning rate",
    "99, 1, 8, NaN, learning rate"
  })
  void refusesTrainingThatCannotWork(int text, int batch, int context, double rate, String cause) {
    expectRefusal(() -> model.trainer(new int[text], batch, context, rate), cause);
  }

  @ParameterizedTest
  @CsvSource({
    "0, 1, prompt is empty",
    "3, 6, ask for at most 5",
    "8, 1, shorten the prompt",
    "3, 2147483647, ask for at most 5",
    "3, 0, tokens must be at least 1"
  })
  void refusesGenerationThatCannotWork(int prompt, int tokens, String cause) {
    expectRefusal(() -> model.generator(new int[prompt], tokens), cause);
  }

  @Test
  void refusesForeignTokensAndNoThreads() {
    expectRefusal(() -> model.generator(new int[] {256}, 1), "Token 256");
    expectRefusal(() -> model.trainer(new int[] {0, -1, 0}, 1, 1, 0), "Token -1");
    expectRefusal(() -> Model.fresh(headroom, model.config(), 0, 0), "threads");
  }

  @Test
  void learnsATextOfJustOneSequence() {
    double[] losses = Fixtures.losses(model, Tokenizer.bytes().encode("nine byte"), 2, 8, 0.01, 5);
    assertThat(losses[0]).isBetween(Math.log(256) - 0.1, Math.log(256) + 0.1);
    assertThat(losses[4]).isLessThan(losses[0] - 0.1);
  }

  @Test
  void generatorEndsAfterTheTokensAskedFor() {
    try (Generator generator = model.generator(new int[1], 1)) {
      assertThat(generator.hasNext()).isTrue();
      generator.next();
      assertThat(generator.hasNext()).isFalse();
      assertThatThrownBy(generator::next).isInstanceOf(NoSuchElementException.class);
    }
  }

  private static void expectRefusal(ThrowingCallable call, String cause) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(cause);
  }
}
