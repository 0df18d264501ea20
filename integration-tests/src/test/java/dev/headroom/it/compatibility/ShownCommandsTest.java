package dev.headroom.it.compatibility;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.it.manual.UserDoc;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The rules of the record, on made-up commands. */
class ShownCommandsTest {
  private static final String FAST = "sell --fast, values 0";

  private final ShownCommands shown =
      new ShownCommands(
          List.of(
              new UserDoc("a", List.of("items[{price}]"), List.of("shop sell --fast"), List.of()),
              new UserDoc("b", List.of("buy", "--slow", "tax"), List.of(), List.of())));

  @TempDir Path folder;

  @Test
  void onlyWhatAPageNamesWithItsCommandIsRecorded() throws IOException {
    Promises promises = new Promises(folder.resolve("record"), true);
    shown.check(
        promises,
        List.of(
            FAST,
            "sell --faster, values 0",
            "sell --slow, values 0",
            "sell argument 0, values 1",
            "sell .items[].price",
            "sell .items[].tax",
            "sell .totals.price",
            "lend argument 0, values 1"));
    assertThat(promises.lines())
        .containsExactlyInAnyOrder(FAST, "sell argument 0, values 1", "sell .items[].price");
  }

  @Test
  void aNewRequiredFlagFailsEvenIfNoDocShowsIt() throws IOException {
    Promises promises = new Promises(folder.resolve("record"), true);
    shown.check(promises, List.of(FAST));
    String till = "sell --till, values 1, required";
    assertThatThrownBy(() -> shown.check(promises, List.of(FAST, till)))
        .hasMessageContainingAll("required of existing programs", till);
  }
}
