package dev.headroom.report;

import com.google.errorprone.annotations.FormatMethod;
import dev.headroom.api.ByteSize;
import java.util.Locale;

/** Figures and names as they stand in sentences. */
final class Words {
  private Words() {}

  @FormatMethod
  static String format(String format, Object... arguments) {
    return String.format(Locale.ROOT, format, arguments);
  }

  static String size(long bytes) {
    return new ByteSize(Math.max(0, bytes)).toString();
  }

  static String time(long nanos) {
    if (nanos >= 1_000_000_000) {
      return format("%.2f s", nanos / 1e9);
    }
    return nanos >= 1_000_000 ? format("%.0f ms", nanos / 1e6) : format("%.0f µs", nanos / 1e3);
  }

  static String percent(double share) {
    return share > 0 && share < 0.005 ? "under 1%" : format("%.0f%%", 100 * share);
  }

  static String count(long count, String thing) {
    return format("%,d %s%s", count, thing, count == 1 ? "" : "s");
  }

  /** Leaves out the middle of a long text, since names differ at both ends. */
  static String shortened(String text, int mostCodePoints) {
    if (text.codePointCount(0, text.length()) <= mostCodePoints) {
      return text;
    }
    int half = (mostCodePoints - 1) / 2;
    return text.substring(0, text.offsetByCodePoints(0, half))
        + "…"
        + text.substring(text.offsetByCodePoints(text.length(), -half));
  }
}
