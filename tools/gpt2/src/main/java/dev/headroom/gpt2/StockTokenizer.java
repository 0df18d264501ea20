package dev.headroom.gpt2;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.knuddels.jtokkit.Encodings;
import com.knuddels.jtokkit.api.Encoding;
import com.knuddels.jtokkit.api.EncodingType;
import com.knuddels.jtokkit.api.IntArrayList;
import dev.headroom.tokenizer.Tokenizer;
import java.util.regex.Pattern;

/** GPT-2's byte pairs as jtokkit carries them, for a model that was saved without its own. */
final class StockTokenizer extends Tokenizer {
  /** The last is the end token. */
  static final int VOCABULARY = 50_257;

  private static final String END_OF_TEXT = "<|endoftext|>";

  private static final Encoding ENCODING =
      Encodings.newLazyEncodingRegistry().getEncoding(EncodingType.R50K_BASE);

  @Override
  protected int[] encode(byte[] text) {
    IntArrayList tokens = new IntArrayList();
    String[] documents = new String(text, UTF_8).split(Pattern.quote(END_OF_TEXT), -1);
    for (int i = 0; i < documents.length; i++) {
      if (i > 0) {
        tokens.add(VOCABULARY - 1);
      }
      for (int token : ENCODING.encodeOrdinary(documents[i]).toArray()) {
        tokens.add(token);
      }
    }
    return tokens.toArray();
  }

  @Override
  protected byte[] bytesOf(int token) {
    IntArrayList one = new IntArrayList(1);
    if (token >= 0 && token < VOCABULARY) {
      one.add(token);
    }
    return ENCODING.decodeBytes(one);
  }
}
