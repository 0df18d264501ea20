package dev.headroom.it.report;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.sun.security.auth.module.UnixSystem;
import dev.headroom.it.support.Prerequisites;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.openqa.selenium.By;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;

/** Headless Chromium, with a laptop's screen. */
final class Browser implements AutoCloseable {
  private final ChromeDriver driver;
  private Path page;

  Browser() {
    ChromeOptions options =
        new ChromeOptions()
            .setBinary(onPath("chromium"))
            .addArguments(
                "--headless",
                "--window-size=1366,900",
                "--disable-gpu",
                "--disable-quic",
                "--disable-dev-shm-usage",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync");
    if (new UnixSystem().getUid() == 0) {
      options.addArguments("--no-sandbox");
    }
    options.setCapability(
        "goog:loggingPrefs", Map.of(LogType.BROWSER, "ALL", LogType.PERFORMANCE, "ALL"));
    // Given both programs, Selenium looks for none on the network.
    driver =
        new ChromeDriver(
            new ChromeDriverService.Builder().usingDriverExecutable(onPath("chromedriver")).build(),
            options);
  }

  private static File onPath(String program) {
    Optional<Path> found =
        Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
            .map(folder -> Path.of(folder, program))
            .filter(Files::isExecutable)
            .findFirst();
    Prerequisites.require(
        found.isPresent(), program + " is not installed; Debian has it in chromium-driver");
    return found.orElseThrow().toFile();
  }

  /** Returns once the page has drawn itself. */
  void open(Path file) {
    page = file;
    driver.get("about:blank");
    driver.manage().logs().get(LogType.PERFORMANCE);
    driver.get(file.toUri().toString());
    driver.manage().timeouts().implicitlyWait(Duration.ofSeconds(30));
    boolean isReady = !all("body[data-ready-millis]").isEmpty();
    driver.manage().timeouts().implicitlyWait(Duration.ZERO);
    assertThat(isReady).as(() -> "It is drawn: " + console()).isTrue();
  }

  /** Checks that the page has written nothing to the console, and asked for nothing but itself. */
  void assertQuiet() {
    assertThat(console()).isEmpty();
    assertThat(driver.manage().logs().get(LogType.PERFORMANCE).getAll())
        .map(
            entry ->
                JsonParser.parseString(entry.getMessage())
                    .getAsJsonObject()
                    .getAsJsonObject("message"))
        .filteredOn(event -> event.get("method").getAsString().equals("Network.requestWillBeSent"))
        .map(Browser::addressOf)
        .filteredOn(address -> !address.startsWith("data:"))
        .containsExactly(page.toUri().toString());
  }

  private static String addressOf(JsonObject event) {
    return event.getAsJsonObject("params").getAsJsonObject("request").get("url").getAsString();
  }

  private List<String> console() {
    return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
        .map(LogEntry::getMessage)
        .toList();
  }

  WebElement find(String selector) {
    return driver.findElement(By.cssSelector(selector));
  }

  List<WebElement> all(String selector) {
    return driver.findElements(By.cssSelector(selector));
  }

  String text(String selector) {
    return find(selector).getText();
  }

  /** One property of each element that matches, in one call. */
  List<String> each(String selector, String property) {
    List<?> values =
        (List<?>)
            driver.executeScript(
                "return [...document.querySelectorAll(arguments[0])].map(it => it[arguments[1]])",
                selector,
                property);
    return values.stream().map(String::valueOf).toList();
  }

  /** A hash of what a canvas shows. */
  int picture(String selector) {
    return driver.executeScript("return arguments[0].toDataURL()", find(selector)).hashCode();
  }

  /** Starts actions with the pointer in an element, at shares of its width and height. */
  Actions pointAt(String selector, double across, double down) {
    WebElement element = find(selector);
    driver.executeScript("arguments[0].scrollIntoView({block: 'nearest'})", element);
    return new Actions(driver, Duration.ZERO)
        .moveToElement(
            element,
            (int) ((across - 0.5) * element.getSize().getWidth()),
            (int) ((down - 0.5) * element.getSize().getHeight()));
  }

  @Override
  public void close() {
    driver.quit();
  }
}
