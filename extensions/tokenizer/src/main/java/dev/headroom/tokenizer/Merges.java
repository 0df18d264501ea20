package dev.headroom.tokenizer;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/**
 * The rules that join neighbouring tokens. The earliest rule that applies anywhere in a word goes
 * first, from the left.
 *
 * <p>Libraries in the style of tiktoken rank what a merge makes, and not the pair that it joins.
 * That gives other tokens for vocabularies that were trained or extended elsewhere.
 */
final class Merges {
  private static final int GONE = -1;

  private record Pair(int left, int right) implements Comparable<Pair> {
    /** Keeps a map quick, whichever ids a file has. */
    @Override
    public int compareTo(Pair other) {
      return left != other.left ? Integer.compare(left, other.left) : right - other.right;
    }
  }

  private record Rule(int rank, int joined) {}

  private final Map<Pair, Rule> rules = new HashMap<>();
  private int count;

  /** Adds the rule that comes after all so far. */
  void add(int left, int right, int joined) {
    rules.put(new Pair(left, right), new Rule(count++, joined));
  }

  /** Joins a word's tokens until no rule applies, in time near to linear however long it is. */
  int[] apply(int[] letters) {
    return new Word(letters).merge();
  }

  /** A list that is linked both ways, in which a merged token takes the place of its left part. */
  private final class Word {
    private final int[] tokens;
    private final int[] previous;
    private final int[] next;

    /** Each is a rule's rank above a place. One whose neighbours have changed is passed over. */
    private final PriorityQueue<Long> candidates = new PriorityQueue<>();

    Word(int[] letters) {
      tokens = letters.clone();
      previous = new int[tokens.length];
      next = new int[tokens.length];
      Arrays.setAll(previous, place -> place - 1);
      Arrays.setAll(next, place -> place + 1);
    }

    int[] merge() {
      for (int place = 0; place < tokens.length; place++) {
        offer(place);
      }
      while (!candidates.isEmpty()) {
        long candidate = candidates.remove();
        int place = (int) candidate;
        Rule rule = ruleAt(place);
        if (rule != null && rule.rank == candidate >> Integer.SIZE) {
          join(place, rule.joined);
        }
      }
      return Arrays.stream(tokens).filter(token -> token != GONE).toArray();
    }

    private void join(int place, int joined) {
      tokens[place] = joined;
      tokens[next[place]] = GONE;
      next[place] = next[next[place]];
      if (next[place] < tokens.length) {
        previous[next[place]] = place;
      }
      offer(previous[place]);
      offer(place);
    }

    private void offer(int place) {
      Rule rule = ruleAt(place);
      if (rule != null) {
        candidates.add(((long) rule.rank << Integer.SIZE) | place);
      }
    }

    private @Nullable Rule ruleAt(int place) {
      return place < 0 || tokens[place] == GONE || next[place] == tokens.length
          ? null
          : rules.get(new Pair(tokens[place], tokens[next[place]]));
    }
  }
}
