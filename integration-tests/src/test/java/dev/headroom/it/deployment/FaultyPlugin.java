package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Reactor;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Builds a plugin that has, for every SPI, a provider with each fault that loading can meet. */
final class FaultyPlugin {
  private static final List<String> PROVIDERS =
      List.of(
          "Absent",
          "Orphan",
          "Constructor",
          "Initialiser",
          "Name",
          "Nameless",
          "Stub",
          "Castor",
          "Pollux");

  private FaultyPlugin() {}

  private static String source(Class<?> spi) {
    return """
      package faulty;
      public class Faulty%s {
        public static class Stub implements %s {
          public String name() { return "stub"; }
          %s
        }
        public static class Absent extends Stub {}
        public static class Parent extends Stub {}
        public static class Orphan extends Parent {}
        public static class Constructor extends Stub {
          public Constructor() { throw new IllegalStateException("constructor\\nbroke"); }
        }
        public static class Initialiser extends Stub {
          static { if (true) throw new IllegalStateException("initialiser broke"); }
        }
        public static class Name extends Stub {
          public String name() { throw new AssertionError("name broke"); }
        }
        public static class Nameless extends Stub { public String name() { return null; } }
        public static class Castor extends Stub { public String name() { return "twin"; } }
        public static class Pollux extends Stub { public String name() { return "Twin"; } }
      }
      """
        .formatted(spi.getSimpleName(), spi.getName(), otherMethods(spi));
  }

  /** Leaves faulty.jar in a folder, and module-only.jar, which lacks the services files. */
  static void build(Path folder) throws IOException {
    Path sources = Files.createDirectories(folder.resolve("sources"));
    Path classes = folder.resolve("classes");
    Path resources = folder.resolve("resources");
    Path services = Files.createDirectories(resources.resolve("META-INF/services"));
    List<String> javac =
        new ArrayList<>(List.of("-d", classes.toString(), "-p", Child.path(Reactor.commandJars())));
    StringBuilder module = new StringBuilder("module faulty { requires dev.headroom;\n");
    for (Lookups.Spi spi : Lookups.ALL) {
      Class<?> type = spi.type();
      Path file = sources.resolve("Faulty" + type.getSimpleName() + ".java");
      javac.add(Files.writeString(file, source(type)).toString());
      List<String> names = PROVIDERS.stream().map(name -> className(type, name)).toList();
      Files.write(services.resolve(type.getName()), names);
      module.append(
          "provides %s with %s;\n"
              .formatted(type.getName(), String.join(", ", names).replace('$', '.')));
    }
    javac.add(Files.writeString(sources.resolve("module-info.java"), module + "}").toString());
    compile(javac.toArray(String[]::new));

    for (Lookups.Spi spi : Lookups.ALL) {
      for (String lost : List.of("Absent", "Parent")) {
        Files.delete(classes.resolve(className(spi.type(), lost).replace('.', '/') + ".class"));
      }
    }
    zip(folder.resolve("module-only.jar"), classes);
    zip(folder.resolve("faulty.jar"), classes, resources);
  }

  static String className(Class<?> spi, String provider) {
    return "faulty.Faulty" + spi.getSimpleName() + "$" + provider;
  }

  /** Every method that loading may call throws, a default one too. */
  private static String otherMethods(Class<?> spi) {
    return Stream.of(spi.getMethods())
        .filter(method -> !Modifier.isStatic(method.getModifiers()))
        .filter(method -> !method.getName().equals("name"))
        .map(FaultyPlugin::throwing)
        .collect(Collectors.joining("\n"));
  }

  private static String throwing(Method method) {
    String parameters =
        IntStream.range(0, method.getParameterCount())
            .mapToObj(i -> method.getParameterTypes()[i].getCanonicalName() + " p" + i)
            .collect(Collectors.joining(", "));
    return "public %s %s(%s) { throw new NoClassDefFoundError(\"%2$s broke\"); }"
        .formatted(method.getReturnType().getCanonicalName(), method.getName(), parameters);
  }

  /** The jar tool would refuse a module whose providers are missing. */
  private static void zip(Path jar, Path... folders) throws IOException {
    try (var out = new ZipOutputStream(Files.newOutputStream(jar))) {
      for (Path folder : folders) {
        try (Stream<Path> files = Files.walk(folder)) {
          for (Path file : files.filter(Files::isRegularFile).toList()) {
            out.putNextEntry(new ZipEntry(folder.relativize(file).toString()));
            Files.copy(file, out);
          }
        }
      }
    }
  }

  private static void compile(String... arguments) {
    StringWriter output = new StringWriter();
    PrintWriter writer = new PrintWriter(output, true);
    int status = ToolProvider.findFirst("javac").orElseThrow().run(writer, writer, arguments);
    assertThat(status).as(output.toString()).isZero();
  }
}
