package dev.headroom.cli;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.lang.module.InvalidModuleDescriptorException;
import java.lang.module.ModuleDescriptor;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** The launcher puts plugins on the class path, where Java ignores unusable ones without a word. */
final class Plugins {
  private Plugins() {}

  static void warnAboutUnusable(PrintWriter err) {
    if (!Boolean.getBoolean("headroom.plugins")) {
      return;
    }
    for (String path : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
      try (JarFile jar = new JarFile(path)) {
        for (String spi : providedByModuleAlone(jar)) {
          err.printf(
              "headroom: The plugin %s names its %s in module-info alone, so that is not loaded."
                  + " Add META-INF/services/%2$s%n",
              path, spi);
        }
      } catch (IOException | InvalidModuleDescriptorException e) {
        err.printf("headroom: The plugin %s is not a readable jar (%s)%n", path, e.getMessage());
      }
    }
  }

  private static List<String> providedByModuleAlone(JarFile jar) throws IOException {
    JarEntry descriptor = jar.getJarEntry("module-info.class");
    if (descriptor == null) {
      return List.of();
    }
    try (InputStream bytes = jar.getInputStream(descriptor)) {
      return ModuleDescriptor.read(bytes).provides().stream()
          .map(ModuleDescriptor.Provides::service)
          .filter(spi -> spi.startsWith("dev.headroom."))
          .filter(spi -> jar.getJarEntry("META-INF/services/" + spi) == null)
          .sorted()
          .toList();
    }
  }
}
