package dev.headroom.it.manual;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MemberReferenceTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import javax.lang.model.element.Element;
import javax.lang.model.element.PackageElement;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** One run of javac over snippets, which may use Headroom's exported packages and no others. */
final class Compilation {
  private final List<Snippet> snippets;
  private final Set<String> exported;
  private final Path folder;
  private final Map<URI, Snippet> bySource = new HashMap<>();
  private final List<String> faults = new ArrayList<>();

  /** Writes the classes into the folder, if there is no fault. */
  Compilation(List<Snippet> snippets, Set<String> exported, String classPath, Path folder)
      throws IOException {
    this.snippets = snippets;
    this.exported = exported;
    this.folder = folder;
    DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
    List<String> options = List.of("-proc:none", "-cp", classPath, "-d", folder.toString());
    JavacTask task =
        (JavacTask)
            ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, diagnostics, options, null, sources());
    Iterable<? extends CompilationUnitTree> units = task.parse();
    task.analyze();
    units.forEach(unit -> findInternals(task, unit));
    if (faults.isEmpty()) {
      task.generate();
    }
    for (Diagnostic<? extends JavaFileObject> each : diagnostics.getDiagnostics()) {
      if (each.getKind() == Diagnostic.Kind.ERROR) {
        note(each.getSource(), each.getLineNumber(), each.getMessage(Locale.ROOT));
      }
    }
  }

  /** Each starts with the page and the line. */
  List<String> faults() {
    return faults;
  }

  String classOf(Snippet snippet) {
    return "Snippet" + snippets.indexOf(snippet);
  }

  /** The snippet's own class, and those within it. */
  List<Path> classFilesOf(Snippet snippet) throws IOException {
    String names = classOf(snippet) + "[.$].*";
    return Manual.filesUnder(folder, ".class").stream()
        .filter(file -> file.getFileName().toString().matches(names))
        .toList();
  }

  private List<JavaFileObject> sources() {
    Surroundings surroundings = new Surroundings(exported);
    List<JavaFileObject> sources = new ArrayList<>();
    sources.add(source("Shared", surroundings.shared()));
    for (Snippet snippet : snippets) {
      sources.add(source(classOf(snippet), surroundings.around(snippet, classOf(snippet))));
      bySource.put(sources.getLast().toUri(), snippet);
    }
    return sources;
  }

  private static JavaFileObject source(String className, String text) {
    return SimpleJavaFileObject.forSource(URI.create("snippet:/" + className + ".java"), text);
  }

  // The tests run on the class path, where javac does not know what a module exports.
  private void findInternals(JavacTask task, CompilationUnitTree unit) {
    Trees trees = Trees.instance(task);
    new TreePathScanner<Void, Void>() {
      @Override
      public Void scan(Tree tree, Void unused) {
        if (tree instanceof IdentifierTree
            || tree instanceof MemberSelectTree
            || tree instanceof MemberReferenceTree) {
          Element element = trees.getElement(new TreePath(getCurrentPath(), tree));
          if (element != null && !(element instanceof PackageElement)) {
            String home = String.valueOf(task.getElements().getPackageOf(element));
            if (home.startsWith("dev.headroom") && !exported.contains(home)) {
              long position = trees.getSourcePositions().getStartPosition(unit, tree);
              long line = unit.getLineMap().getLineNumber(position);
              note(unit.getSourceFile(), line, home + " is not exported");
            }
          }
        }
        return super.scan(tree, null);
      }
    }.scan(new TreePath(unit), null);
  }

  private void note(JavaFileObject source, long line, String fault) {
    Snippet snippet = source == null ? null : bySource.get(source.toUri());
    faults.add(
        snippet == null
            ? fault
            : "%s:%d: %s".formatted(snippet.file(), snippet.line() + Math.max(0, line - 2), fault));
  }
}
