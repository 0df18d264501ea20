package dev.headroom.report;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.List;
import java.util.Objects;

/** Puts the page's markup, styles, scripts and data into one file. */
final class Page {
  /** An import map gives each a {@code data:} address, so they stay modules with no bundler. */
  private static final List<String> MODULES =
      List.of(
          "address-map",
          "chart",
          "controls",
          "data",
          "dom",
          "format",
          "lanes",
          "main",
          "memory",
          "summary",
          "table",
          "theme",
          "view");

  private Page() {}

  static String html(String packedData) {
    JsonObject imports = new JsonObject();
    for (String module : MODULES) {
      imports.addProperty("#" + module, address(resource(module + ".js")));
    }
    JsonObject map = new JsonObject();
    map.add("imports", imports);
    String importMap = map.toString();
    String charts = resource("uplot/uPlot.iife.min.js");
    String start = "import '#main';";
    String head =
        """
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src data: %s %s %s">
        <style>%s
        %s</style>
        <script>%s</script>
        <script type="importmap">%s</script>
        <script type="module">%s</script>
        """
            .formatted(
                hash(charts),
                hash(importMap),
                hash(start),
                resource("uplot/uPlot.min.css"),
                resource("page.css"),
                charts,
                importMap,
                start);
    return resource("page.html")
        .replace("<!-- licence -->", resource("uplot/LICENSE").replace("<", "&lt;"))
        .replace("<!-- styles and scripts -->", head)
        .replace("<!-- data -->", packedData);
  }

  private static String address(String script) {
    return "data:text/javascript;base64,"
        + Base64.getEncoder().encodeToString(script.getBytes(StandardCharsets.UTF_8));
  }

  private static String hash(String script) {
    try {
      byte[] sum =
          MessageDigest.getInstance("SHA-256").digest(script.getBytes(StandardCharsets.UTF_8));
      return "'sha256-%s'".formatted(Base64.getEncoder().encodeToString(sum));
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("Every Java has SHA-256", e);
    }
  }

  /** With the line ends that a browser hashes. */
  private static String resource(String name) {
    try (InputStream in = Objects.requireNonNull(Page.class.getResourceAsStream(name), name)) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).replace("\r\n", "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
