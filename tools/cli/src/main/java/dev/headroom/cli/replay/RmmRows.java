package dev.headroom.cli.replay;

import dev.headroom.api.DataException;
import dev.headroom.cli.csv.Table;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Picks the whole rows out of an RMM log. Other writers' lines are skipped, and so is a row that
 * the file's start or end cuts. A row that is broken anywhere else is damage.
 */
final class RmmRows {
  private static final List<String> COLUMNS =
      List.of("thread", "time", "action", "pointer", "size", "stream");

  private static final Pattern ACTION = Pattern.compile("(?i)\\h*(allocate( failure)?|free)\\h*");
  private static final Pattern POINTER = Pattern.compile("(?i)\\h*(0x.*|\\(nil\\))");
  private static final Pattern BARE_POINTER = Pattern.compile("(?i)(0x)?\\p{XDigit}*|\\(nil\\)");
  private static final Pattern THREAD = Pattern.compile("\\d+");
  private static final Pattern TIME = Pattern.compile("\\d\\d:\\d\\d:\\d\\d[.:]\\d*");

  static final Table.Log LOG =
      new Table.Log() {
        @Override
        public boolean isHeader(List<String> cells) {
          return Format.of(cells).equals(Optional.of(Format.RMM));
        }

        @Override
        public Optional<List<String>> columnsOf(List<String> cells) {
          boolean isRow = cells.size() == COLUMNS.size() && hasEventAt(cells, 2);
          return isRow ? Optional.of(COLUMNS) : Optional.empty();
        }
      };

  private final Table table;
  private final Skipped skipped;

  /** As they were written. Past the limit on streams, the trace is refused anyway. */
  private final Set<String> streams = new HashSet<>();

  /** Of a short row, which is an error if another row follows. */
  private @Nullable DataException shortRow;

  RmmRows(Table table, Skipped skipped) {
    this.table = table;
    this.skipped = skipped;
  }

  /** Moves the table to the next whole row, and returns whether there is one. */
  boolean next() {
    while (table.next()) {
      if (!isFromRmm()) {
        skipped.otherLine(table.line());
        continue;
      }
      if (shortRow != null) {
        throw shortRow;
      }
      if (table.isShort()) {
        skipped.cutRow(table.line());
        shortRow = table.line() == 1 ? null : table.shortness();
      } else if (table.isUnended() && mayLackDigits()) {
        skipped.cutRow(table.line());
      } else {
        table.requireWidth();
        String stream = table.optional("stream");
        if (streams.size() <= TraceReader.MOST_STREAMS
            && stream.length() <= TraceReader.LONGEST_NAME) {
          streams.add(stream);
        }
        return true;
      }
    }
    return false;
  }

  /** Generous, so that a row which another line has broken into is refused and not skipped. */
  private boolean isFromRmm() {
    List<String> cells = table.cells();
    if (cells.size() >= table.columns().size()
        && ACTION.matcher(table.optional("action")).matches()
        && BARE_POINTER.matcher(table.optional("pointer")).matches()) {
      return true;
    }
    for (int i = 0; i + 1 < cells.size(); i++) {
      if (hasEventAt(cells, i)) {
        return true;
      }
    }
    return cells.size() > 1
        && THREAD.matcher(cells.get(0)).matches()
        && TIME.matcher(cells.get(1)).matches();
  }

  private static boolean hasEventAt(List<String> cells, int index) {
    return ACTION.matcher(cells.get(index)).matches()
        && POINTER.matcher(cells.get(index + 1)).matches();
  }

  /**
   * RMM ends every row, but editors drop the last line end. A known stream shows that it is that.
   */
  private boolean mayLackDigits() {
    int last = table.cells().size() - 1;
    String column = last < table.columns().size() ? table.columns().get(last) : "";
    if (!column.equals("stream")) {
      return column.equals("size") || column.equals("pointer") || column.equals("action");
    }
    String stream = table.optional("stream").toLowerCase(Locale.ROOT);
    return !streams.stream()
        .map(known -> known.toLowerCase(Locale.ROOT))
        .filter(known -> known.startsWith(stream))
        .distinct()
        .toList()
        .equals(List.of(stream));
  }
}
