package dev.headroom.it.manual;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.commonmark.node.Code;
import org.commonmark.node.FencedCodeBlock;

/**
 * The code that one page shows to users, or that the examples do.
 *
 * @param spans code spans, comments in Java blocks, and all Java that needs TornadoVM, so that it
 *     reads alike without the SDK
 * @param blocks the text of the other code, in any language
 * @param classes what the Java among the blocks compiles to
 */
public record UserDoc(String name, List<String> spans, List<String> blocks, List<Path> classes) {
  private static final Pattern COMMENT = Pattern.compile("//.*");

  static UserDoc of(Page page, Compilation compilation) throws IOException {
    List<String> spans = new ArrayList<>(page.all(Code.class).map(Code::getLiteral).toList());
    List<Path> classes = new ArrayList<>();
    for (Snippet snippet : Snippet.allOn(page)) {
      if (snippet.needsTornadoVm()) {
        spans.add(snippet.code());
      } else {
        COMMENT.matcher(snippet.code()).results().forEach(comment -> spans.add(comment.group()));
        classes.addAll(compilation.classFilesOf(snippet));
      }
    }
    List<String> blocks = page.all(FencedCodeBlock.class).map(FencedCodeBlock::getLiteral).toList();
    return new UserDoc(page.name(), spans, blocks, classes);
  }
}
