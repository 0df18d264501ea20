package dev.headroom.tokenizer;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.knuddels.jtokkit.Encodings;
import com.knuddels.jtokkit.api.Encoding;
import com.knuddels.jtokkit.api.EncodingType;
import com.knuddels.jtokkit.api.IntArrayList;
import java.util.regex.Pattern;

/** GPT-2's byte pairs, from the table that jtokkit carries. */
final class Gpt2Tokenizer extends Tokenizer {
  static final String END_OF_TEXT = "<|endoftext|>";

  private static final Encoding ENCODING =
      Encodings.newLazyEncodingRegistry().getEncoding(EncodingType.R50K_BASE);

  @Override
  int[] encode(byte[] text) {
    IntArrayList tokens = new IntArrayList();
    String[] documents = new String(text, UTF_8).split(Pattern.quote(END_OF_TEXT), -1);
    for (int i = 0; i < documents.length; i++) {
      if (i > 0) {
        tokens.add(GPT2_VOCABULARY - 1);
      }
      for (int token : ENCODING.encodeOrdinary(documents[i]).toArray()) {
        tokens.add(token);
      }
    }
    return tokens.toArray();
  }

  @Override
  byte[] bytesOf(int token) {
    IntArrayList one = new IntArrayList(1);
    if (token >= 0 && token < GPT2_VOCABULARY) {
      one.add(token);
    }
    return ENCODING.decodeBytes(one);
  }
}
