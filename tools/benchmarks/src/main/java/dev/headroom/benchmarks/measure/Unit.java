package dev.headroom.benchmarks.measure;

import com.google.gson.annotations.SerializedName;
import dev.headroom.api.ByteSize;
import java.util.Locale;

/** What a value counts. Values are kept in these units, and scaled only for people. */
public enum Unit {
  @SerializedName("ratio")
  RATIO,
  @SerializedName("count")
  COUNT,
  @SerializedName("seconds")
  SECONDS,
  @SerializedName("bytes")
  BYTES,
  @SerializedName("bytes_per_second")
  BYTES_PER_SECOND;

  public String format(double value) {
    if (!Double.isFinite(value)) {
      return "none";
    }
    return switch (this) {
      case RATIO -> format(value < 10 ? "%.3f" : "%.1f", value);
      case COUNT -> format("%,.0f", value);
      case SECONDS -> seconds(value);
      case BYTES -> value < 0 ? "-" + format(-value) : new ByteSize(Math.round(value)).toString();
      case BYTES_PER_SECOND ->
          value < 1e9 ? format("%.0f MB/s", value / 1e6) : format("%.2f GB/s", value / 1e9);
    };
  }

  private static String seconds(double value) {
    double size = Math.abs(value);
    if (size < 1e-4) {
      return format("%,.0f ns", value * 1e9);
    }
    return size < 0.1 ? format("%.2f ms", value * 1e3) : format("%.3f s", value);
  }

  private static String format(String pattern, double value) {
    return String.format(Locale.ROOT, pattern, value);
  }
}
