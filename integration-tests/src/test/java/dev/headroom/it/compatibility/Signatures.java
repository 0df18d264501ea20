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
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/** Reads what a module exports to everyone. */
final class Signatures {
  /** In a type's Javadoc, this lets it gain abstract methods. */
  static final String ONLY_HEADROOM = "Only Headroom implements";

  private static final Pattern JAVAP_ENTRY =
      Pattern.compile("(?m)^ *((?:public|protected) .*)(?:\\R +descriptor: (.*))?");

  private Signatures() {}

  static List<Declaration> of(Path jar, Path sources) throws IOException {
    ModuleDescriptor module = ModuleFinder.of(jar).findAll().iterator().next().descriptor();
    List<String> clauses = new ArrayList<>(List.of(module.name()));
    module.requires().stream()
        .filter(other -> other.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE))
        .forEach(other -> clauses.add("requires transitive " + other.name()));
    module.uses().forEach(service -> clauses.add("uses " + service));
    List<Declaration> all = new ArrayList<>();
    clauses.forEach(clause -> all.add(new Declaration(Declaration.MODULE, clause, "", false)));
    try (FileSystem files = FileSystems.newFileSystem(jar)) {
      for (ModuleDescriptor.Exports exports : module.exports()) {
        if (!exports.isQualified()) {
          for (ClassModel type : visibleTypes(files.getPath(exports.source().replace('.', '/')))) {
            all.addAll(declarations(jar, type, !isHeadroomsAlone(sources, nameOf(type))));
          }
        }
      }
    }
    return all;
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

  private static boolean isHeadroomsAlone(Path sources, String type) throws IOException {
    Path file = sources.resolve(type.replaceFirst("\\$.*", "").replace('.', '/') + ".java");
    String text = Files.readString(file).replaceAll("\\s+(\\* )?", " ");
    String name = Declaration.simpleName(type);
    Matcher head = Pattern.compile("\\*/[^;{/]* (interface|class) " + name + "\\b").matcher(text);
    return head.find()
        && text.substring(text.lastIndexOf("/**", head.start()), head.start())
            .contains(ONLY_HEADROOM);
  }

  private static List<Declaration> declarations(Path jar, ClassModel type, boolean isForUsers) {
    StringWriter listing = new StringWriter();
    PrintWriter out = new PrintWriter(listing);
    int status =
        ToolProvider.findFirst("javap")
            .orElseThrow()
            .run(out, out, "-protected", "-constants", "-s", "-cp", jar.toString(), nameOf(type));
    assertThat(status).as("%s", listing).isZero();
    List<Declaration> all = new ArrayList<>();
    boolean isSealed = type.findAttribute(Attributes.permittedSubclasses()).isPresent();
    if (isSealed) {
      all.add(new Declaration(nameOf(type), "sealed", "", isForUsers));
    }
    for (Matcher entry = JAVAP_ENTRY.matcher(listing.toString()); entry.find(); ) {
      String text =
          entry
              .group(1)
              .replaceAll("^public |synchronized |\\bjava\\.lang\\.(?=[A-Z])|;$| \\{$", "");
      String descriptor = entry.group(2) == null ? "" : entry.group(2);
      boolean binds = isForUsers && !isSealed && text.matches("(protected )?abstract .*\\(.*");
      all.add(new Declaration(nameOf(type), text, descriptor, binds));
    }
    return all;
  }

  private static String nameOf(ClassModel type) {
    return type.thisClass().asInternalName().replace('/', '.');
  }
}
