package dev.headroom.it.manual;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LinksTest {
  @Test
  void everyRelativeLinkLeadsToAFileAndAHeading() throws IOException {
    assertThat(Page.allIn(Run.ROOT).stream().flatMap(Page::brokenLinks)).isEmpty();
  }

  @Test
  void theReadmeLinksToEveryPageOfTheManual() throws IOException {
    List<Path> manual =
        Page.allIn(Run.ROOT).stream()
            .map(Page::file)
            .filter(file -> file.startsWith(Run.ROOT.resolve("docs")))
            .toList();
    assertThat(new Page(Run.ROOT, Run.ROOT.resolve("README.md")).linkedFiles()).containsAll(manual);
  }

  @Test
  void aBrokenLinkIsNamedWithItsPageAndLine(@TempDir Path root) throws IOException {
    String text =
        """
        # Options of `train`, again

        [fine](#options-of-train-again), [abroad](https://example.com), `[code](none.md)`
        [gone](none.md), [renamed](a.md#options), [outside](..)

        <img src="none.png">
        """;
    assertThat(new Page(root, Files.writeString(root.resolve("a.md"), text)).brokenLinks())
        .containsExactly(
            "a.md:4: no file for none.md",
            "a.md:4: no heading for a.md#options",
            "a.md:4: no file for ..",
            "a.md:6: no file for none.png");
  }
}
