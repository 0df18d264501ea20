package dev.headroom.api;

import java.math.BigDecimal;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

record Share(double percent) implements Budget {
  private static final Pattern PERCENT = Pattern.compile("(\\d{1,9}(?:\\.\\d{0,9})?)\\h*%");

  Share {
    if (!(percent > 0 && percent <= 100)) {
      throw new IllegalArgumentException(
          "A share lies above 0% and at most at 100%, not at " + percent + "%");
    }
  }

  static Share parse(String text) {
    Matcher share = PERCENT.matcher(text.strip());
    if (!share.matches()) {
      throw new IllegalArgumentException(
          "'%s' is not a share; write it like 80%% or 12.5%%".formatted(text));
    }
    return new Share(Double.parseDouble(share.group(1)));
  }

  @Override
  public long bytesOutOf(long totalBytes) {
    return BigDecimal.valueOf(percent)
        .multiply(BigDecimal.valueOf(totalBytes))
        .movePointLeft(2)
        .longValue();
  }

  @Override
  public String toString() {
    return BigDecimal.valueOf(percent).stripTrailingZeros().toPlainString() + "%";
  }
}
