package dev.headroom.llama;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.workload.Prompts;
import dev.headroom.workload.Stopwatch;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.TreeMap;
import java.util.zip.CRC32;

/**
 * Continues some prompts with a model's likeliest tokens, as one batch. What they all start with is
 * read once, and each goes on in a fork of that chat. One thread at a time uses it, and its creator
 * closes it.
 */
public final class Generator implements AutoCloseable {
  /**
   * A token for each text that had not ended. The first step also reads the prompts.
   *
   * @param tokens by the prompt's index
   * @param logitsChecksum the CRC-32 of the logits' bits, by which two runs can be compared
   */
  public record Step(Map<Integer, Integer> tokens, long logitsChecksum, Stopwatch.Reading cost) {}

  private final Llama model;
  private final Set<Integer> endTokens;
  private final List<Integer> prefix;
  private final Chat trunk;

  private final Map<Integer, Chat> chats = new TreeMap<>();

  /** For each text that goes on, the tokens that its chat has yet to read. */
  private final Map<Integer, List<Integer>> pending = new TreeMap<>();

  /** The tokens that each text holds so far. */
  private final List<BitSet> seen = new ArrayList<>();

  private int remaining;

  Generator(Llama model, List<int[]> prompts, int tokens, int mostTokens, Set<Integer> endTokens) {
    this.model = model;
    this.endTokens = Set.copyOf(endTokens);
    remaining = tokens;
    int shared = sharedLength(prompts);
    prefix = Arrays.stream(prompts.getFirst(), 0, shared).boxed().toList();
    for (int[] prompt : prompts) {
      pending.put(pending.size(), Arrays.stream(prompt).skip(shared).boxed().toList());
      seen.add(Prompts.distinct(prompt));
    }
    trunk = model.newChat("llama prefix", mostTokens);
  }

  /** How many of each prompt's tokens are read once for all. */
  public int sharedTokens() {
    return prefix.size();
  }

  /** Whether some text goes on, and fewer tokens have been made than were asked for. */
  public boolean hasNext() {
    return remaining > 0 && !pending.isEmpty();
  }

  /** Whether a prompt's latest token was an end token. */
  public boolean hasEnded(int prompt) {
    return !pending.containsKey(prompt);
  }

  /**
   * Makes the next tokens. It may be called again after the runtime has failed it.
   *
   * @throws NoSuchElementException unless {@link #hasNext}
   */
  public Step next() {
    if (!hasNext()) {
      throw new NoSuchElementException(
          "The texts have ended, or have all the tokens that were asked for");
    }
    Stopwatch watch = model.startWatch();
    if (trunk.length() < prefix.size()) {
      model.read(List.of(new Llama.Turn(trunk, prefix)));
    }
    List<Llama.Turn> turns = new ArrayList<>();
    pending.forEach((prompt, tokens) -> turns.add(new Llama.Turn(chatOf(prompt), tokens)));
    Iterator<float[]> results = model.read(turns).iterator();

    Map<Integer, Integer> chosen = new TreeMap<>();
    CRC32 checksum = new CRC32();
    for (int prompt : List.copyOf(pending.keySet())) {
      float[] logits = results.next();
      checksum.update(MemorySegment.ofArray(logits).toArray(JAVA_BYTE));
      int token = choose(logits, seen.get(prompt));
      chosen.put(prompt, token);
      if (endTokens.contains(token)) {
        pending.remove(prompt);
        chatOf(prompt).close();
      } else {
        pending.put(prompt, List.of(token));
      }
    }
    remaining--;
    return new Step(chosen, checksum.getValue(), watch.read());
  }

  /** Frees the caches. */
  @Override
  public void close() {
    chats.values().forEach(Chat::close);
    trunk.close();
  }

  private int choose(float[] logits, BitSet inText) {
    Prompts.penalise(logits, inText, model.repetitionPenalty());
    int token = Prompts.likeliest(logits);
    inText.set(token);
    return token;
  }

  private Chat chatOf(int prompt) {
    return chats.computeIfAbsent(prompt, _ -> trunk.fork("llama prompt " + prompt));
  }

  /** Each prompt keeps a token of its own, from which its first logits come. */
  private static int sharedLength(List<int[]> prompts) {
    int shared = prompts.size() == 1 ? 0 : Integer.MAX_VALUE;
    for (int[] prompt : prompts) {
      int differs = Arrays.mismatch(prompts.getFirst(), prompt);
      shared = Math.min(shared, Math.min(prompt.length - 1, differs < 0 ? shared : differs));
    }
    return shared;
  }
}
