package dev.headroom.it.report;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Tier;
import dev.headroom.it.support.Run;
import dev.headroom.report.Report;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.Keys;

/** The page of the budgeted standard run, and some odd ones, in a real browser. */
class ReportPageTest {
  private static final String DEVICE = "#tier-device .u-over";
  private static final String MARKUP = "</script><b>";

  @TempDir static Path folder;
  private static Browser browser;
  private static Path page;
  private static Run run;

  /** Not before all, since Surefire says nothing of a class that is skipped there. */
  @BeforeEach
  void runAndReportOnce() {
    if (browser != null) {
      return;
    }
    browser = new Browser();
    page = folder.resolve("standard.html");
    run =
        Run.of(
            "train --layers 12 --width 384 --heads 6 --context 128 --batch 4 --steps 3 --backend host --device-budget 52MiB --json --report",
            page.toString(),
            Run.TEXT);
    assertThat(run.status()).as(run.err()).isZero();
  }

  @AfterEach
  void noConsoleMessagesAndNoRequests() {
    if (browser != null) {
      browser.assertQuiet();
    }
  }

  @AfterAll
  static void quit() {
    if (browser != null) {
      browser.close();
    }
  }

  @Test
  void itsTotalsEqualTheRunsCounters() {
    browser.open(page);
    JsonObject json = run.json();
    long uploads = run.eachStep("bytes_to_device").stream().mapToLong(JsonElement::getAsLong).sum();
    long downloads =
        run.eachStep("bytes_from_device").stream().mapToLong(JsonElement::getAsLong).sum();
    List<Long> figures =
        List.of(
            json.get("peak_device_bytes").getAsLong(),
            json.get("peak_host_bytes").getAsLong(),
            json.get("peak_disk_bytes").getAsLong(),
            uploads,
            downloads);

    assertThat(numbers("#figures dd", "title")).startsWith(figures.toArray(Long[]::new));
    assertThat(browser.each("#figures dd", "textContent"))
        .startsWith(
            figures.stream().map(bytes -> new ByteSize(bytes).toString()).toArray(String[]::new));
    assertThat(numbers("#sums .number", "title"))
        .endsWith(uploads, downloads, 0L, uploads + downloads);
    assertThat(numbers("#counter-rows td:nth-child(2)", "textContent"))
        .isNotEmpty()
        .isEqualTo(numbers("#counter-rows td:nth-child(3)", "textContent"));
    assertThat(browser.text("#headline")).contains("limited this run");
    assertThat(browser.text("#explanation"))
        .contains("budget of 52 MiB", "Predicted: with 104 MiB");
    assertThat(browser.each(".note", "textContent")).containsOnly("");
  }

  @Test
  @Tag("long")
  void draggingZoomsEveryChart() {
    browser.open(page);
    double end = range()[1];
    List<Integer> whole = pictures();
    int width = browser.find(DEVICE).getSize().getWidth();

    browser
        .pointAt(DEVICE, 0.5, 0.5)
        .clickAndHold()
        .moveByOffset(width / 8, 0)
        .moveByOffset(width / 8, 0)
        .release()
        .perform();

    assertThat(range()).containsExactly(new double[] {0.5 * end, 0.75 * end}, within(0.02 * end));
    assertThat(pictures()).doesNotContainAnyElementsOf(whole);
    browser.find("#zoom-reset").click();
    assertThat(pictures()).isEqualTo(whole);
  }

  @Test
  @Tag("long")
  void hoveringShowsThatMomentEverywhere() {
    browser.open(page);
    double end = range()[1];
    browser.pointAt(DEVICE, 0.6, 0.5).perform();
    String inUse = browser.text("#tier-device output");
    int map = browser.picture("#map");

    assertThat(browser.text("#tooltip")).contains("in use: " + inUse, "budget: 52 MiB");
    assertThat(timeIn(browser.text("#moment"))).isCloseTo(0.6 * end, within(0.01 * end));
    assertThat(browser.text("#map-figures")).startsWith(inUse + " in ");
    assertThat(browser.text("#activity")).startsWith("At " + browser.text("#moment"));

    // One moment could fall between two steps.
    assertThat(List.of(0.3, 0.45, 0.8))
        .anySatisfy(
            across -> {
              browser.pointAt("#lanes .u-over", across, 0.05).perform();
              assertThat(browser.text("#tooltip")).containsPattern("^(compute of|stall before) ");
            });
    assertThat(browser.picture("#map")).isNotEqualTo(map);
  }

  @Test
  void theAddressMapNamesItsBlocks() {
    browser.open(page);
    browser.pointAt("#map", 0.3, 0.5).perform();

    assertThat(browser.text("#tooltip")).contains("in gpt2", "at offset 0x", "here for");
  }

  @Test
  @Tag("long")
  void theTableSortsFiltersAndFindsATensor() {
    browser.open(page);
    assertThat(numbers("#rows td:nth-child(11)", "title"))
        .hasSize(20)
        .isSortedAccordingTo(Comparator.reverseOrder());

    browser.find("#columns th:nth-child(3) button").click();
    List<Long> largest = numbers("#rows td:nth-child(3)", "title");
    browser.find("#columns th:nth-child(3) button").click();
    List<Long> smallest = numbers("#rows td:nth-child(3)", "title");
    assertThat(largest).isSortedAccordingTo(Comparator.reverseOrder());
    assertThat(smallest).isSorted().allMatch(bytes -> bytes < largest.getLast());

    browser.find("#filter").sendKeys("H.3.MLP.c_fc.w");
    assertThat(browser.each("#rows button", "textContent"))
        .isNotEmpty()
        .allMatch(name -> name.contains("h.3.mlp.c_fc.w"));
    int lanes = browser.picture("#lanes canvas");
    browser.find("#rows button").click();
    assertThat(browser.picture("#lanes canvas")).isNotEqualTo(lanes);
  }

  @Test
  @Tag("long")
  void theKeyboardDoesItAll() {
    browser.open(page);
    double end = range()[1];

    browser.find("#timeline").sendKeys("+", "+");
    assertThat(range()[1] - range()[0]).isCloseTo(end / 4, within(0.01 * end));
    double before = timeIn(browser.text("#moment"));
    browser.find("#timeline").sendKeys(Keys.ARROW_RIGHT);
    assertThat(timeIn(browser.text("#moment"))).isGreaterThan(before);
    browser.find("#map").sendKeys(Keys.ARROW_RIGHT);
    assertThat(browser.text("#block")).contains("at offset 0x");
    browser.find("#marks").sendKeys("step 3");
    assertThat(range()[0]).isBetween(end / 2, end);

    String light = browser.find("body").getCssValue("background-color");
    List<Integer> pictures = pictures();
    browser.find("#theme").sendKeys(Keys.ENTER);
    assertThat(browser.find("body").getCssValue("background-color")).isNotEqualTo(light);
    assertThat(pictures()).doesNotContainAnyElementsOf(pictures);
  }

  @Test
  @Tag("long")
  void aLongLogThatWasCutSaysSoAndKeepsNamesAsText() {
    Path log = folder.resolve("long.hrlog");
    LogEvent.Range range = new LogEvent.Range(2, 0, 4096);
    try (EventLogWriter events = EventLogWriter.create(log)) {
      events.write(new LogEvent.Opened(0, 0, MARKUP, MARKUP, 1 << 20, 0, 64, MARKUP, MARKUP, 0));
      events.write(new LogEvent.ScopeOpened(0, 1, MARKUP));
      events.write(new LogEvent.TensorCreated(0, 2, 1, MARKUP, MARKUP, 4096, false, MARKUP));
      events.write(new LogEvent.Marked(0, MARKUP));
      events.write(new LogEvent.Noticed(0, LogEvent.Trouble.LEAK, MARKUP));
      for (long time = 1000; time < 130_000_000; time += 1000) {
        events.write(new LogEvent.Allocated(time, 0, 4096, 1, 1, range));
        events.write(new LogEvent.Used(time, Tier.DEVICE, time % 4096));
        events.write(new LogEvent.Transferred(time, time, LogEvent.Route.UPLOAD, range));
        events.write(new LogEvent.Ran(time, time, 1, time - 500, time - 500, time));
      }
    }
    Path odd = folder.resolve("long.html");
    Report.builder(log).title(MARKUP).failure(MARKUP).read().writePage(odd);

    browser.open(odd);
    browser.pointAt("#lanes .u-over", 0.5, 0.4).click().perform();
    assertThat(browser.text("#tooltip")).contains("merged", MARKUP);
    browser.pointAt("#map", 0.5, 0.5).perform();

    assertThat(
            Stream.of("#title", "#run", "#explanation", "#warnings", "#marks", "#rows", "#tooltip"))
        .allSatisfy(part -> assertThat(browser.text(part)).contains(MARKUP));
    assertThat(browser.all("b")).isEmpty();
    assertThat(browser.text("#warnings")).contains("cut short");
    assertThat(browser.text("#timeline-note"))
        .contains("Memory changes within", "Bars that start within");
    assertThat(browser.text("#map-note")).contains("one moment in every");
  }

  @Test
  void aLogWithNoEventsGivesAPage() {
    Path log = folder.resolve("empty.hrlog");
    EventLogWriter.create(log).close();
    Report.of(log).writePage(folder.resolve("empty.html"));

    browser.open(folder.resolve("empty.html"));
    browser.pointAt(DEVICE, 0.5, 0.5).perform();

    assertThat(browser.text("body"))
        .contains("cut short after 0 events")
        .doesNotContain("NaN", "undefined");
  }

  private static List<Integer> pictures() {
    return Stream.of("#tier-device canvas", "#tier-host canvas", "#lanes canvas")
        .map(browser::picture)
        .toList();
  }

  private static List<Long> numbers(String selector, String property) {
    return browser.each(selector, property).stream()
        .map(text -> Long.valueOf(text.replace(",", "")))
        .toList();
  }

  private static double[] range() {
    return Stream.of(browser.text("#range").split(" – ", -1))
        .mapToDouble(ReportPageTest::timeIn)
        .toArray();
  }

  /** All times on a page have the same unit. */
  private static double timeIn(String text) {
    return Double.parseDouble(text.substring(0, text.indexOf(' ')));
  }
}
