package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Arguments and paths beyond ASCII. A shell spells them, so this JVM's own locale has no part. */
@Tag("long")
class LocaleTest {
  /**
   * Has only the programs that the portable bundle needs, and sed to find Java. Its argument is the
   * prompt, as printf takes it.
   */
  private static final String GENERATE =
      """
      model=$(printf 'mod\\303\\250le')
      trap 'rm -r bin "$model"' EXIT
      ln -s "$ARCHIVE/data/gpt2-tiny" "$model"
      mkdir bin
      for program in bash dirname grep mkdir mktemp readlink sed; do
        ln -s "$(command -v "$program")" bin
      done
      PATH=$PWD/bin "$ARCHIVE/headroom" generate --backend host --tokens 1 \\
        --model "$model" --prompt "$(printf "$1")"
      """;

  private static Outside outside;

  @TempDir Path folder;

  @BeforeAll
  static void moveOut(@TempDir Path home) {
    outside = new Outside(home);
  }

  private String generate(String prompt, String variables) throws IOException {
    Child child =
        Child.in(folder, "sh", "-ec", GENERATE, "generate", prompt)
            .withoutLocale()
            .with("ARCHIVE", outside.distribution())
            .with("JAVA_HOME", Child.JAVA_HOME);
    for (String variable : variables.split(" ", -1)) {
      String[] parts = variable.split("=", 2);
      child.with(parts[0], parts[1]);
    }
    return child.succeed();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "TERM=dumb",
        "LANG=C",
        "LC_ALL=POSIX LANG=C.UTF-8",
        "LANG=xx_XX.UTF-8",
        "LC_ALL=xx_XX.ISO-8859-1",
        "LC_CTYPE=UTF-8",
        "LANG=C.UTF-8 LC_TIME=xx_XX.UTF-8"
      })
  void withoutAUsableLocaleTheyAreUtf8(String variables) throws IOException {
    assertThat(generate("caf\\303\\251", variables)).contains("café");
  }

  @Test
  void anInstalledLocaleKeepsItsEncoding() throws IOException {
    String name = "en_US.ISO-8859-1";
    Run made = Child.in(folder, "sh", "-c", "localedef -i en_US -f ISO-8859-1 ./" + name).run();
    Prerequisites.require(made.status() == 0, "localedef needs Debian's package locales");
    assertThat(generate("caf\\351", "LANG=" + name + " LOCPATH=" + folder)).contains("café");
  }
}
