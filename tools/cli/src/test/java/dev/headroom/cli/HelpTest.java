package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HelpTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          generate | none, bfloat16, float16, int8, lossless.
          generate | lfu, lru, schedule.
          train    | aggressive, auto, basic, dynamic, every,
          plan     | none, offload, optimal, sqrt, standard.
          replay   | default, first-fit, best-fit,
          """)
  void itListsTheProvidersThatAreFound(String command, String names) {
    StringWriter text = new StringWriter();
    PrintWriter out = new PrintWriter(text);

    assertThat(Main.run(new String[] {command, "--help"}, out, out)).isZero();

    assertThat(text.toString()).containsIgnoringWhitespaces(names);
  }
}
