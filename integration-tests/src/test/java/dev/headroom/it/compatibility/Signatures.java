package dev.headroom.it.compatibility;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.reflect.AccessFlag;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/** What a jar exports to everyone, as lines of a type's name, a colon and a declaration. */
final class Signatures {
  private static final String SEPARATOR = ": ";

  private Signatures() {}

  static Set<String> of(Path jar) throws IOException {
    ModuleDescriptor module = ModuleFinder.of(jar).findAll().iterator().next().descriptor();
    Set<String> lines = new TreeSet<>(List.of("module" + SEPARATOR + module.name()));
    module.requires().stream()
        .filter(other -> other.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE))
        .forEach(other -> lines.add("module" + SEPARATOR + "requires transitive " + other.name()));
    module.uses().forEach(service -> lines.add("module" + SEPARATOR + "uses " + service));
    try (FileSystem files = FileSystems.newFileSystem(jar)) {
      for (ModuleDescriptor.Exports exports : module.exports()) {
        if (!exports.isQualified()) {
          for (ClassModel type : visibleTypes(files.getPath(exports.source().replace('.', '/')))) {
            lines.addAll(declarations(jar, type));
          }
        }
      }
    }
    return lines;
  }

  /** Whether a line adds an abstract method to a type that is among the earlier lines. */
  static boolean bindsImplementers(String line, Collection<String> earlier) {
    String prefix = line.substring(0, line.indexOf(SEPARATOR) + SEPARATOR.length());
    return line.contains("abstract ")
        && earlier.stream().anyMatch(known -> known.startsWith(prefix));
  }

  private static List<ClassModel> visibleTypes(Path folder) throws IOException {
    Map<String, ClassModel> types = new HashMap<>();
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.filter(file -> file.toString().endsWith(".class")).toList()) {
        ClassModel type = ClassFile.of().parse(Files.readAllBytes(file));
        if (type.flags().has(AccessFlag.PUBLIC)) {
          types.put(nameOf(type), type);
        }
      }
    }
    return types.values().stream()
        .filter(type -> types.containsKey(nameOf(type).replaceFirst("\\$[^$]*$", "")))
        .toList();
  }

  private static List<String> declarations(Path jar, ClassModel type) {
    StringWriter text = new StringWriter();
    PrintWriter out = new PrintWriter(text);
    int status =
        ToolProvider.findFirst("javap")
            .orElseThrow()
            .run(out, out, "-protected", "-constants", "-cp", jar.toString(), nameOf(type));
    assertThat(status).as("%s", text).isZero();
    boolean isSealed = type.findAttribute(Attributes.permittedSubclasses()).isPresent();
    return Stream.concat(
            isSealed ? Stream.of("sealed") : Stream.of(),
            text.toString()
                .lines()
                .map(String::strip)
                .filter(line -> line.matches("(public|protected) .*")))
        .map(
            line ->
                line.replaceAll("^public |synchronized |\\bjava\\.lang\\.(?=[A-Z])|;$| \\{$", ""))
        .map(line -> nameOf(type) + SEPARATOR + line)
        .toList();
  }

  private static String nameOf(ClassModel type) {
    return type.thisClass().asInternalName().replace('/', '.');
  }
}
