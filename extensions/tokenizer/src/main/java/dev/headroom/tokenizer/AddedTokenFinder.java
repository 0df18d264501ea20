package dev.headroom.tokenizer;

import java.util.BitSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Cuts added tokens out of a text: the leftmost first, and of those the longest. */
final class AddedTokenFinder {
  private static final Pattern SPACE = Pattern.compile("(?U)\\s");
  private static final Pattern WORD = Pattern.compile("(?U)\\w");

  private record Entry(AddedToken token, int id, int length) {}

  private final NavigableMap<String, Entry> entries = new TreeMap<>();
  private final BitSet firstCharacters = new BitSet();
  private int longest;

  void add(String sought, AddedToken token, int id) {
    entries.put(sought, new Entry(token, id, sought.length()));
    firstCharacters.set(sought.charAt(0));
    longest = Math.max(longest, sought.length());
  }

  /** Hands over the tokens, and the text between them, in order. */
  void split(String text, IntConsumer tokens, Consumer<String> between) {
    int done = 0;
    for (int at = 0; at < text.length(); ) {
      Entry entry = firstCharacters.get(text.charAt(at)) ? longestAt(text, at) : null;
      if (entry == null) {
        at++;
        continue;
      }
      int start = at;
      at += entry.length;
      if (entry.token.isSingleWord() && touchesWord(text, start, at)) {
        continue;
      }
      while (entry.token.stripsLeft() && start > done && is(SPACE, text.charAt(start - 1))) {
        start--;
      }
      if (start > done) {
        between.accept(text.substring(done, start));
      }
      tokens.accept(entry.id);
      done = Math.max(done, at);
      while (entry.token.stripsRight() && done < text.length() && is(SPACE, text.charAt(done))) {
        done++;
      }
    }
    if (done < text.length()) {
      between.accept(text.substring(done));
    }
  }

  /** In sorted order, a text's prefixes come before it, with only what they also start between. */
  private @Nullable Entry longestAt(String text, int start) {
    String rest = text.substring(start, start + Math.min(longest, text.length() - start));
    for (Map.Entry<String, Entry> below; (below = entries.floorEntry(rest)) != null; ) {
      String sought = below.getKey();
      if (rest.startsWith(sought)) {
        return below.getValue();
      }
      int shared = 0;
      while (sought.charAt(shared) == rest.charAt(shared)) {
        shared++;
      }
      rest = rest.substring(0, shared);
    }
    return null;
  }

  private static boolean touchesWord(String text, int start, int end) {
    return (start > 0 && is(WORD, text.codePointBefore(start)))
        || (end < text.length() && is(WORD, text.codePointAt(end)));
  }

  private static boolean is(Pattern kind, int character) {
    return kind.matcher(Character.toString(character)).matches();
  }
}
