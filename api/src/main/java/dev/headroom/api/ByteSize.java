package dev.headroom.api;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A number of bytes, read and written as people do.
 *
 * @param bytes not negative
 */
public record ByteSize(long bytes) implements Budget, Comparable<ByteSize> {
  private static final String PREFIXES = "kmgtpe";
  private static final Pattern SIZE =
      Pattern.compile(
          "(\\d{1,30}(?:\\.\\d{0,30})?|\\.\\d{1,30})\\h*(?:([kmgtpe])(ib|i|b)?|b|bytes?)?");

  /** Checks that the size is not negative. */
  public ByteSize {
    if (bytes < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + bytes);
    }
  }

  /** So many times 2<sup>20</sup> bytes. */
  public static ByteSize ofMebibytes(long count) {
    return new ByteSize(Math.multiplyExact(count, 1L << 20));
  }

  /** So many times 2<sup>30</sup> bytes. */
  public static ByteSize ofGibibytes(long count) {
    return new ByteSize(Math.multiplyExact(count, 1L << 30));
  }

  /**
   * Reads {@code 512MiB}, {@code 1.5 gb} (decimal), {@code 8G} (binary, as in {@code -Xmx}) or
   * {@code 1048576}, in any letter case. A unit's fraction is rounded down to whole bytes.
   *
   * @throws IllegalArgumentException if the text is no size, is ambiguous, or overflows
   */
  public static ByteSize parse(String text) {
    Matcher size = SIZE.matcher(text.strip().toLowerCase(Locale.ROOT).replace("_", ""));
    if (!size.matches()) {
      String remedy =
          text.contains(",")
              ? "a comma is ambiguous, so write 1.5GiB or 1500MiB"
              : "write it like 512MiB, 1.5GB, 8G or 1048576";
      throw new IllegalArgumentException("'%s' is not a size; %s".formatted(text, remedy));
    }
    BigDecimal count = new BigDecimal(size.group(1));
    String prefix = size.group(2);
    if (prefix != null) {
      BigDecimal base = BigDecimal.valueOf("b".equals(size.group(3)) ? 1000 : 1024);
      count = count.multiply(base.pow(PREFIXES.indexOf(prefix) + 1));
    } else if (count.scale() > 0) {
      throw new IllegalArgumentException(
          "'%s' is a fraction of a byte; add a unit, as in 1.5GiB".formatted(text));
    }
    if (count.compareTo(BigDecimal.valueOf(Long.MAX_VALUE)) > 0) {
      throw new IllegalArgumentException("'%s' is too large; sizes end at 8 EiB".formatted(text));
    }
    return new ByteSize(count.longValue());
  }

  @Override
  public long bytesOutOf(long totalBytes) {
    return bytes;
  }

  /** The least size, no smaller than this, that {@link #toString()} shows without falling short. */
  public ByteSize roundedUp() {
    BigDecimal unit = BigDecimal.valueOf(1L << (10 * unitPower()));
    BigDecimal shown = BigDecimal.valueOf(bytes).divide(unit, 2, RoundingMode.CEILING);
    return new ByteSize(shown.multiply(unit).min(BigDecimal.valueOf(Long.MAX_VALUE)).longValue());
  }

  @Override
  public int compareTo(ByteSize other) {
    return Long.compare(bytes, other.bytes);
  }

  /** The size in binary units, to at most two decimals, such as {@code 51.25 MiB}. */
  @Override
  public String toString() {
    int power = unitPower();
    if (power == 0) {
      return bytes + " B";
    }
    BigDecimal shown =
        BigDecimal.valueOf(bytes)
            .divide(BigDecimal.valueOf(1L << (10 * power)), 2, RoundingMode.HALF_UP);
    return "%s %CiB"
        .formatted(shown.stripTrailingZeros().toPlainString(), PREFIXES.charAt(power - 1));
  }

  private int unitPower() {
    return bytes == 0 ? 0 : (63 - Long.numberOfLeadingZeros(bytes)) / 10;
  }
}
