package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.tokenizer.Tokenizer;
import org.junit.jupiter.api.Test;

class StockTokenizerTest {
  @Test
  void aModelWithGpt2sVocabularyAndNoTokenizerGetsGpt2s() {
    try (Headroom headroom = Fixtures.runtime(Fixtures.ROOMY);
        Model model = Model.fresh(headroom, new Config(50_257, 4, 1, 2, 1, 8, 1e-5f), 0, 1)) {
      Tokenizer tokenizer = model.tokenizer();
      assertThat(tokenizer.encode("Hello world<|endoftext|>")).containsExactly(15496, 995, 50256);
      String text = "<|endoftext|> Naïve  日本語\r\n🙂<|endoftext|>.";
      assertThat(tokenizer.decode(tokenizer.encode(text))).isEqualTo(text);
    }
  }
}
