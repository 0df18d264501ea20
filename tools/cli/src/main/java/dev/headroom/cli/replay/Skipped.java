package dev.headroom.cli.replay;

import dev.headroom.api.ByteSize;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The lines of an RMM log that a replay leaves out, counted for its note. */
final class Skipped {
  private final Tally otherLines = new Tally();
  private final Tally cutRows = new Tally();
  private final Tally earlyFrees = new Tally();
  private long earlyBytes;

  private static final class Tally {
    long count;
    long firstLine;

    void add(long line) {
      if (count++ == 0) {
        firstLine = line;
      }
    }

    void describe(List<String> parts, String one, String many) {
      if (count == 1) {
        parts.add("%s (line %d)".formatted(one, firstLine));
      } else if (count > 1) {
        parts.add(String.format(Locale.ROOT, "%,d %s (from line %d)", count, many, firstLine));
      }
    }
  }

  void otherLine(long line) {
    otherLines.add(line);
  }

  void cutRow(long line) {
    cutRows.add(line);
  }

  /** A free of a buffer that is older than the log. */
  void earlyFree(long line, long byteSize) {
    earlyFrees.add(line);
    earlyBytes += byteSize;
  }

  long lines() {
    return otherLines.count + cutRows.count + earlyFrees.count;
  }

  /** Empty if nothing was skipped. */
  String note() {
    List<String> parts = new ArrayList<>();
    String older = " of %s allocated before the log starts".formatted(new ByteSize(earlyBytes));
    earlyFrees.describe(parts, "a free" + older, "frees" + older);
    otherLines.describe(parts, "a line that is not RMM's", "lines that are not RMM's");
    cutRows.describe(parts, "a row that looks cut", "rows that look cut");
    return parts.isEmpty() ? "" : "Skipped " + String.join("; ", parts);
  }
}
