package dev.headroom.it.support;

import dev.headroom.api.Backend;
import java.io.File;
import java.io.IOException;
import java.lang.module.Configuration;
import java.lang.module.FindException;
import java.lang.module.ModuleFinder;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import javax.xml.xpath.XPathConstants;
import javax.xml.xpath.XPathExpressionException;
import javax.xml.xpath.XPathFactory;
import org.w3c.dom.NodeList;
import org.xml.sax.SAXException;

/** The modules of the build that runs these tests. */
public final class Reactor {
  public static final String VERSION = read(Run.ROOT, "/project/version").getFirst();

  private Reactor() {}

  /** Those of every profile too. */
  public static List<Path> modules() {
    return read(Run.ROOT, "//modules/module").stream().map(Run.ROOT::resolve).toList();
  }

  public static String artifactId(Path module) {
    return read(module, "/project/artifactId").getFirst();
  }

  /** Where this build puts a module's jar. Skips the test before the package phase. */
  public static Path jarOf(Path module) {
    Path api = locationOf(Backend.class);
    Prerequisites.require(Files.isRegularFile(api), "jars exist from the package phase on");
    Prerequisites.require(
        api.startsWith(Run.ROOT.resolve("api")), "the jars are another build's; add -am");
    Path buildFolder = Run.ROOT.resolve("api").relativize(api.getParent());
    return module.resolve(buildFolder).resolve(artifactId(module) + "-" + VERSION + ".jar");
  }

  /** The jars of the command line: what it requires, and the providers of what that uses. */
  public static List<Path> commandJars() {
    Prerequisites.require(
        Files.isRegularFile(jarOf(Run.ROOT.resolve("tools/cli"))),
        "the command's jar is not built");
    ModuleFinder classPath =
        ModuleFinder.compose(
            Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry -> entry.endsWith(".jar"))
                .map(Path::of)
                .filter(Reactor::mayBeRequired)
                .map(ModuleFinder::of)
                .toArray(ModuleFinder[]::new));
    return Configuration.empty()
        .resolveAndBind(ModuleFinder.ofSystem(), classPath, Set.of("dev.headroom.cli"))
        .modules()
        .stream()
        .map(module -> module.reference().location().orElseThrow())
        .filter(location -> location.getScheme().equals("file"))
        .map(Path::of)
        .toList();
  }

  /** An automatic module brings all the others along, so those of the tests are left out. */
  private static boolean mayBeRequired(Path jar) {
    String name = jar.getFileName().toString();
    if (Stream.of("jocl-", "jcuda-", "jtokkit-").anyMatch(name::startsWith)) {
      return true;
    }
    try {
      return !name.startsWith("junit-")
          && ModuleFinder.of(jar).findAll().stream().noneMatch(m -> m.descriptor().isAutomatic());
    } catch (FindException _) {
      return false;
    }
  }

  public static Path locationOf(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }

  /** The texts that an XPath selects in a folder's pom. */
  public static List<String> read(Path folder, String path) {
    try {
      NodeList nodes =
          (NodeList)
              XPathFactory.newDefaultInstance()
                  .newXPath()
                  .evaluate(
                      path,
                      DocumentBuilderFactory.newDefaultInstance()
                          .newDocumentBuilder()
                          .parse(folder.resolve("pom.xml").toFile()),
                      XPathConstants.NODESET);
      return IntStream.range(0, nodes.getLength())
          .mapToObj(i -> nodes.item(i).getTextContent())
          .toList();
    } catch (IOException
        | SAXException
        | ParserConfigurationException
        | XPathExpressionException e) {
      throw new AssertionError("Cannot read the pom in " + folder, e);
    }
  }
}
