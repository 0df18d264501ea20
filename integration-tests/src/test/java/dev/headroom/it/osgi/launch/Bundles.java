package dev.headroom.it.osgi.launch;

import dev.headroom.it.support.Prerequisites;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.JarURLConnection;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;

/** Finds the bundles on the class path, and packs tests' own classes into further ones. */
public final class Bundles {
  private static final Map<String, Path> JARS = findJars();

  private Bundles() {}

  /** Every bundle on the class path, by symbolic name. Skips the test if there are no jars yet. */
  public static Map<String, Path> jars() {
    Prerequisites.require(
        JARS.containsKey("dev.headroom.osgi"), "bundles exist from the package phase on");
    return JARS;
  }

  /** A bundle with the classes of one package, named after it. */
  public static InputStream pack(
      String packageName, Map<String, String> headers, Map<String, String> files) {
    Manifest manifest = new Manifest();
    Attributes main = manifest.getMainAttributes();
    main.putValue("Manifest-Version", "1.0");
    main.putValue("Bundle-ManifestVersion", "2");
    main.putValue("Bundle-SymbolicName", packageName);
    headers.forEach(main::putValue);
    String folder = packageName.replace('.', '/');
    URL root = Bundles.class.getProtectionDomain().getCodeSource().getLocation();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (JarOutputStream jar = new JarOutputStream(bytes, manifest);
        Stream<Path> listing = Files.list(Path.of(URI.create(root + folder)))) {
      for (Path file : listing.filter(Files::isRegularFile).toList()) {
        jar.putNextEntry(new JarEntry(folder + "/" + file.getFileName()));
        Files.copy(file, jar);
      }
      for (Map.Entry<String, String> file : files.entrySet()) {
        jar.putNextEntry(new JarEntry(file.getKey()));
        jar.write(file.getValue().getBytes(StandardCharsets.UTF_8));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new ByteArrayInputStream(bytes.toByteArray());
  }

  private static Map<String, Path> findJars() {
    Map<String, Path> jars = new TreeMap<>();
    try {
      for (URL url :
          Collections.list(Bundles.class.getClassLoader().getResources(JarFile.MANIFEST_NAME))) {
        if (url.openConnection() instanceof JarURLConnection jar) {
          String name = jar.getMainAttributes().getValue("Bundle-SymbolicName");
          if (name != null) {
            jars.put(name.split(";", -1)[0], Path.of(URI.create(jar.getJarFileURL().toString())));
          }
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Collections.unmodifiableMap(jars);
  }
}
