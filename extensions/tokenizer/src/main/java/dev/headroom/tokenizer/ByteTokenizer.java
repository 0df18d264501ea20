package dev.headroom.tokenizer;

/** Each byte is a token, whether or not the text is valid UTF-8. */
final class ByteTokenizer extends Tokenizer {
  @Override
  protected int[] encode(byte[] text) {
    int[] tokens = new int[text.length];
    for (int i = 0; i < text.length; i++) {
      tokens[i] = Byte.toUnsignedInt(text[i]);
    }
    return tokens;
  }

  @Override
  protected byte[] bytesOf(int token) {
    return token >= 0 && token < BYTE_VOCABULARY ? new byte[] {(byte) token} : new byte[0];
  }
}
