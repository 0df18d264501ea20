package dev.headroom.tokenizer;

import dev.headroom.tokenizer.PairTokenizer.Frame;
import dev.headroom.tokenizer.PatternSplitter.Behavior;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;

/**
 * Reads {@code tokenizer.json}. Every part that could change a token is implemented or refused. Its
 * truncation and padding are for batches, and {@code transformers} too ignores them unless asked.
 */
final class TokenizerJson {
  /** Real ones have up to six. Each is a pass over the text. */
  private static final int MOST_STEPS = 32;

  private TokenizerJson() {}

  static Tokenizer read(Setting root, TokenizerSettings settings) {
    List<Setting> splitting = steps(root.get("pre_tokenizer"), "pretokenizers");
    requireByteLevelPairs(root, splitting);
    for (Setting decoder : steps(root.get("decoder"), "decoders")) {
      if (!typeOf(decoder).equals("ByteLevel")) {
        throw decoder.get("type").notImplemented();
      }
    }
    List<AddedToken> added =
        root.get("added_tokens").elements().stream()
            .map(token -> AddedToken.of(token, false))
            .toList();
    Vocabulary vocabulary = vocabulary(root.get("model"));
    UnaryOperator<String> normalizer =
        steps(root.get("normalizer"), "normalizers").stream()
            .map(TokenizerJson::normalizer)
            .reduce(text -> text, (first, next) -> text -> next.apply(first.apply(text)));
    return new PairTokenizer(
        vocabulary,
        new AddedTokens(settings.addedTokens(added, List.of()), vocabulary, normalizer),
        splitter(splitting, settings),
        frame(steps(root.get("post_processor"), "processors")));
  }

  private static void requireByteLevelPairs(Setting root, List<Setting> splitting) {
    Setting model = root.get("model");
    if (!model.isSet()) {
      throw root.fault("has no model, so it is no tokenizer; copy it again");
    }
    // Early files name no type, and are told apart by their members.
    String implied =
        model.get("merges").isSet()
            ? "BPE"
            : model.get("vocab").isList()
                ? "Unigram"
                : model.get("max_input_chars_per_word").isSet() ? "WordPiece" : "WordLevel";
    String type = model.get("type").text(implied);
    if (!type.equals("BPE")) {
      throw root.otherKind("is a %s tokenizer".formatted(Setting.quote(type)));
    }
    if (splitting.stream().filter(step -> typeOf(step).equals("ByteLevel")).count() != 1) {
      throw root.otherKind(
          "has byte pairs of characters, as SentencePiece makes, and not one ByteLevel step");
    }
  }

  private static Vocabulary vocabulary(Setting model) {
    for (String key :
        List.of("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")) {
      if (!model.get(key).isBlank()) {
        throw model.get(key).notImplemented();
      }
    }
    Vocabulary vocabulary = new Vocabulary(model.get("vocab"), model);
    for (Setting merge : model.get("merges").elements()) {
      List<Setting> pair = merge.isList() ? merge.elements() : List.of();
      if (!(pair.size() == 2
          ? vocabulary.addMerge(pair.getFirst().text(), pair.getLast().text())
          : vocabulary.addMerge(merge.text()))) {
        throw merge.unexpected("two tokens of the vocabulary that make a third");
      }
    }
    return vocabulary;
  }

  private static UnaryOperator<String> normalizer(Setting step) {
    return switch (typeOf(step)) {
      case "NFC", "NFD", "NFKC", "NFKD" -> {
        Normalizer.Form form = Normalizer.Form.valueOf(typeOf(step));
        yield text -> Normalizer.normalize(text, form);
      }
      // Each character by itself, so a final sigma is like any other.
      case "Lowercase" -> text -> text.replace('Σ', 'σ').toLowerCase(Locale.ROOT);
      default -> throw step.get("type").notImplemented();
    };
  }

  /** As in {@code transformers}, the settings have the last word on a lone step's space. */
  private static Splitter splitter(List<Setting> steps, TokenizerSettings settings) {
    Setting addsSpace = settings.config().get("add_prefix_space");
    return steps.size() == 1 && addsSpace.isSet()
        ? byteLevel(steps.getFirst(), addsSpace)
        : steps.stream().map(TokenizerJson::splitter).reduce(Splitter.NONE, Splitter::then);
  }

  private static Splitter byteLevel(Setting step, Setting addsSpace) {
    return Splitter.byteLevel(
        addsSpace.flag(true),
        step.get("use_regex").flag(true) ? PatternSplitter.GPT2 : Splitter.NONE);
  }

  private static Splitter splitter(Setting step) {
    return switch (typeOf(step)) {
      case "ByteLevel" -> byteLevel(step, step.get("add_prefix_space"));
      case "Digits" ->
          PatternSplitter.isolating(
              step.get("individual_digits").flag(false) ? "\\p{N}" : "\\p{N}+");
      case "Punctuation" ->
          new PatternSplitter(Pattern.compile("[\\p{Punct}\\p{P}]"), behavior(step), false);
      case "Split" -> ownPattern(step);
      default -> throw step.get("type").notImplemented();
    };
  }

  private static Splitter ownPattern(Setting step) {
    Setting literal = step.get("pattern").get("String");
    Setting given = literal.isSet() ? literal : step.get("pattern").get("Regex");
    Pattern pattern;
    try {
      pattern =
          literal.isSet()
              ? Pattern.compile(given.text(), Pattern.LITERAL)
              : PatternSplitter.compile(given.text());
    } catch (PatternSyntaxException _) {
      throw given.notImplemented();
    }
    Splitter splitter =
        new PatternSplitter(pattern, behavior(step), step.get("invert").flag(false));
    return (text, words) -> {
      try {
        splitter.split(text, words);
      } catch (MeteredText.Exhausted | StackOverflowError _) {
        throw given.fault("backtracks too far in this text; use another text or model");
      }
    };
  }

  private static Behavior behavior(Setting step) {
    return switch (step.get("behavior").text("Isolated")) {
      case "Isolated" -> Behavior.ISOLATED;
      case "Removed" -> Behavior.REMOVED;
      case "MergedWithPrevious" -> Behavior.MERGED_WITH_PREVIOUS;
      case "MergedWithNext" -> Behavior.MERGED_WITH_NEXT;
      case "Contiguous" -> Behavior.CONTIGUOUS;
      default -> throw step.get("behavior").notImplemented();
    };
  }

  private static Frame frame(List<Setting> steps) {
    List<Integer> before = new ArrayList<>();
    List<Integer> after = new ArrayList<>();
    for (Setting step : steps) {
      Frame outer =
          switch (typeOf(step)) {
            case "ByteLevel" -> Frame.NONE; // It only moves the tokens' offsets.
            case "RobertaProcessing", "BertProcessing" ->
                new Frame(idOfPair(step.get("cls")), idOfPair(step.get("sep")));
            case "TemplateProcessing" -> template(step);
            default -> throw step.get("type").notImplemented();
          };
      before.addAll(0, outer.before());
      after.addAll(outer.after());
    }
    return new Frame(before, after);
  }

  private static List<Integer> idOfPair(Setting pair) {
    if (pair.elements().size() != 2) {
      throw pair.unexpected("a token and its id");
    }
    return List.of(pair.elements().getLast().id());
  }

  private static Frame template(Setting step) {
    List<Setting> parts = step.get("single").elements();
    List<Setting> texts = parts.stream().filter(part -> part.get("Sequence").isSet()).toList();
    if (texts.size() != 1 || parts.size() > MOST_STEPS) {
      throw step.get("single").notImplemented();
    }
    int text = parts.indexOf(texts.getFirst());
    return new Frame(
        idsOf(parts.subList(0, text), step), idsOf(parts.subList(text + 1, parts.size()), step));
  }

  private static List<Integer> idsOf(List<Setting> parts, Setting template) {
    List<Integer> ids = new ArrayList<>();
    for (Setting part : parts) {
      Setting token = template.get("special_tokens").get(part.get("SpecialToken").get("id").text());
      if (!token.isSet()) {
        throw token.fault("is missing; copy the file again");
      }
      token.get("ids").elements().forEach(id -> ids.add(id.id()));
    }
    return ids;
  }

  /** A part's steps in order, whether it is unset, one step or a sequence of them. */
  private static List<Setting> steps(Setting part, String listKey) {
    List<Setting> steps = flatten(part, listKey).toList();
    if (steps.size() > MOST_STEPS) {
      throw part.fault("has %d steps, which is past the limit of %d", steps.size(), MOST_STEPS);
    }
    return steps;
  }

  private static Stream<Setting> flatten(Setting part, String listKey) {
    if (!part.isSet()) {
      return Stream.empty();
    }
    return typeOf(part).equals("Sequence")
        ? part.get(listKey).elements().stream().flatMap(step -> flatten(step, listKey))
        : Stream.of(part);
  }

  private static String typeOf(Setting step) {
    return step.get("type").text();
  }
}
