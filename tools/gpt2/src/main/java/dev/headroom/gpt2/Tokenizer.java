package dev.headroom.gpt2;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.knuddels.jtokkit.Encodings;
import com.knuddels.jtokkit.api.Encoding;
import com.knuddels.jtokkit.api.EncodingType;
import com.knuddels.jtokkit.api.IntArrayList;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** Turns text into tokens and back. Any thread may use it. */
public enum Tokenizer {
  /** Each byte of UTF-8 is a token. */
  BYTES(256) {
    @Override
    int[] encode(byte[] text) {
      int[] tokens = new int[text.length];
      for (int i = 0; i < text.length; i++) {
        tokens[i] = Byte.toUnsignedInt(text[i]);
      }
      return tokens;
    }

    @Override
    public String decode(int... tokens) {
      byte[] text = new byte[tokens.length];
      for (int i = 0; i < tokens.length; i++) {
        text[i] = (byte) tokens[i];
      }
      return new String(text, UTF_8);
    }
  },

  /** GPT-2's byte-pair encoding, in which {@code <|endoftext|>} is the last token. */
  GPT2(50_257) {
    @Override
    int[] encode(byte[] text) {
      IntArrayList tokens = new IntArrayList();
      String[] documents = BytePairs.END_OF_TEXT.split(new String(text, UTF_8), -1);
      for (int i = 0; i < documents.length; i++) {
        if (i > 0) {
          tokens.add(vocabulary() - 1);
        }
        for (int token : BytePairs.ENCODING.encodeOrdinary(documents[i]).toArray()) {
          tokens.add(token);
        }
      }
      return tokens.toArray();
    }

    @Override
    public String decode(int... tokens) {
      IntArrayList list = new IntArrayList(tokens.length);
      for (int token : tokens) {
        list.add(token);
      }
      return BytePairs.ENCODING.decode(list);
    }
  };

  /** The heap that a byte of text takes while it becomes tokens, with room for the collector. */
  private static final int HEAP_BYTES_PER_BYTE = 12;

  /** Its byte-order marks or, without one, the zero byte of a first character in ASCII. */
  private static final Pattern UTF_16_START = Pattern.compile("(?s)\\xFF\\xFE|\\xFE\\xFF|.?\\x00");

  private final int vocabulary;

  Tokenizer(int vocabulary) {
    this.vocabulary = vocabulary;
  }

  static Tokenizer forVocabulary(int vocabulary) {
    for (Tokenizer tokenizer : values()) {
      if (tokenizer.vocabulary == vocabulary) {
        return tokenizer;
      }
    }
    throw new IllegalArgumentException(
        "No tokenizer has %d tokens; use a model whose vocab_size is %d (bytes) or %d (GPT-2's)"
            .formatted(vocabulary, BYTES.vocabulary, GPT2.vocabulary));
  }

  /** How many different tokens there are. */
  public int vocabulary() {
    return vocabulary;
  }

  /** The tokens of a text. */
  public int[] encode(String text) {
    return encode(text.getBytes(UTF_8));
  }

  abstract int[] encode(byte[] text);

  /** The text of some tokens. A character of which they hold only a part becomes U+FFFD. */
  public abstract String decode(int... tokens);

  /**
   * The tokens of files, joined in order. Each loses its UTF-8 byte-order mark, and CRLF counts as
   * LF.
   *
   * @throws DataException if a file cannot be read or is UTF-16, or they are too large for the Java
   *     heap
   */
  public int[] read(List<Path> files) {
    long limit = Math.min(1 << 30, Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_BYTE);
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    long total = 0;
    for (Path file : files) {
      try (InputStream in = Files.newInputStream(file)) {
        byte[] bytes = in.readNBytes((int) (limit + 1 - total));
        total += bytes.length;
        text.writeBytes(cleaned(file, bytes));
      } catch (NoSuchFileException e) {
        throw new DataException("%s does not exist; give a text file".formatted(file), e);
      } catch (IOException e) {
        throw new DataException("Cannot read the text %s: %s".formatted(file, e), e);
      }
      if (total > limit) {
        throw new DataException(
            "With %s the text passes %s; use less, or for up to 1 GiB a larger Java heap (-Xmx)"
                .formatted(file, new ByteSize(limit)));
      }
    }
    return encode(text.toByteArray());
  }

  private static byte[] cleaned(Path file, byte[] bytes) {
    // Latin-1 has a character for each byte, so every other byte passes through unchanged.
    String text = new String(bytes, ISO_8859_1);
    if (UTF_16_START.matcher(text).lookingAt()) {
      throw new DataException("%s is UTF-16 or not text; save it as UTF-8".formatted(file));
    }
    return text.replaceFirst("^\\xEF\\xBB\\xBF", "").replace("\r\n", "\n").getBytes(ISO_8859_1);
  }

  /** Loads the table of pairs on first use. */
  private static final class BytePairs {
    static final Pattern END_OF_TEXT = Pattern.compile("<|endoftext|>", Pattern.LITERAL);
    static final Encoding ENCODING =
        Encodings.newLazyEncodingRegistry().getEncoding(EncodingType.R50K_BASE);
  }
}
