package dev.headroom.tokenizer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;

/**
 * Gives text as its tokens come. A character may span several tokens, and is held back until its
 * last one. Bytes that make no character become U+FFFD. One thread at a time uses it.
 */
public final class Decoder {
  private final Tokenizer tokenizer;
  private final CharsetDecoder utf8 =
      UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE);
  private ByteBuffer held = ByteBuffer.allocate(0);

  Decoder(Tokenizer tokenizer) {
    this.tokenizer = tokenizer;
  }

  /** The characters that a token completes, which may be none. */
  public String next(int token) {
    byte[] bytes = tokenizer.bytesOf(token);
    held = ByteBuffer.allocate(held.remaining() + bytes.length).put(held).put(bytes).flip();
    CharBuffer text = CharBuffer.allocate(held.remaining());
    var _ = utf8.decode(held, text, false);
    return text.flip().toString();
  }

  /** What is left once the last token has come: nothing, or U+FFFD for an unfinished character. */
  public String finish() {
    return UTF_8.decode(held).toString();
  }
}
