package dev.headroom.tokenizer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/**
 * How byte-level vocabularies spell bytes. One that is visible in Latin-1 stands for itself, and
 * the others take the characters from U+0100 on, in order. So a space is "Ġ".
 */
final class ByteAlphabet {
  private static final char[] LETTERS = new char[256];

  /** By letter, and -1 for a character that is none. */
  private static final int[] BYTES = new int[512];

  static {
    Arrays.fill(BYTES, -1);
    char spare = 256;
    for (char value = 0; value < LETTERS.length; value++) {
      boolean visible = (value > ' ' && value < 0x7F) || (value > 0xA0 && value != 0xAD);
      LETTERS[value] = visible ? value : spare++;
      BYTES[LETTERS[value]] = value;
    }
  }

  private ByteAlphabet() {}

  static String spell(String text) {
    byte[] bytes = text.getBytes(UTF_8);
    char[] letters = new char[bytes.length];
    for (int i = 0; i < bytes.length; i++) {
      letters[i] = LETTERS[Byte.toUnsignedInt(bytes[i])];
    }
    return new String(letters);
  }

  /** A token that is not spelled in these letters stands for its own text. */
  static byte[] bytesOf(String token) {
    byte[] bytes = new byte[token.length()];
    for (int i = 0; i < bytes.length; i++) {
      char letter = token.charAt(i);
      if (letter >= BYTES.length || BYTES[letter] < 0) {
        return token.getBytes(UTF_8);
      }
      bytes[i] = (byte) BYTES[letter];
    }
    return bytes;
  }
}
