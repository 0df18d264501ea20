package dev.headroom.cli.csv;

import de.siegmar.fastcsv.reader.CsvParseException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A file's rows under its header, one at a time, with errors that name the line. */
public final class Table {
  /**
   * A sort of file.
   *
   * @param noun what messages call it
   * @param isHeader is given a row's cells in lower case, with underscores for spaces
   * @param headerHelp says what the header should be
   * @param lengthHelp says what to do with a file that is too long
   */
  public record Kind(
      String noun,
      Predicate<List<String>> isHeader,
      String headerHelp,
      int mostLines,
      String lengthHelp) {}

  /**
   * A table that a running program writes among other output. Each line stands alone, and {@link
   * #next} stops at those of any width, for the reader to judge.
   */
  public interface Log {
    /** Is given a row's cells as {@link Kind#isHeader} is. */
    boolean isHeader(List<String> cells);

    /** The header that this row implies, if it is one of the log's. */
    Optional<List<String>> columnsOf(List<String> cells);
  }

  private static final long MOST_CHARS = 1L << 29;
  private static final int HEAD_BYTES = 1 << 14;

  /** A program may print much before it starts its log. */
  private static final int LOG_HEAD_BYTES = 1 << 20;

  private static final int SHOWN_CHARS = 40;
  private static final int REPEATED = -1;
  private static final char[] SEPARATORS = {',', ';', '\t', '|'};

  /** Digits, perhaps in groups of three, perhaps with a fraction of zero. */
  private static final Pattern WHOLE_NUMBER =
      Pattern.compile(
          "([+-]?(?:\\d{1,19}|\\d{1,3}(?:[,'’_\\h]\\d{3}){1,6}|\\d{1,3}(?:\\.\\d{3}){2,6}))(?:[.,]00?)?");

  private static final Pattern DECIMAL =
      Pattern.compile("[+-]?(\\d++[.,]?\\d*+|[.,]\\d++)([eE][+-]?\\d+)?");

  /** A thousand in some countries, and one in others. */
  private static final Pattern ONE_GROUP = Pattern.compile("[1-9]\\d{0,2}[.,]\\d{3}");

  /** A spreadsheet's last row would otherwise pass for data. */
  private static final Pattern SUM_LABEL = Pattern.compile("(?i)(grand |sub)?totals?:?");

  private final String name;
  private final Kind kind;
  private final char separator;
  private final List<String> columns;
  private final Map<String, Integer> places = new HashMap<>();
  private final long headerLine;
  private final boolean isLog;
  private final Records records;
  private boolean isUnended;
  private List<String> cells = List.of();
  private long line;
  private long chars;

  private record Header(List<String> columns, long line, char separator, boolean isLog) {}

  /**
   * Opens a file, which may be gzipped, and has a function read it.
   *
   * @throws DataException if it is not of that kind, or is past a limit
   */
  public static <T> T read(Path file, Kind kind, Function<Table, T> reader) {
    return InputFile.read(
        file, input -> reader.apply(new Table(file.toString(), kind, null, input)));
  }

  /**
   * Finds the header, below any title.
   *
   * @param log what else the file may be
   */
  public Table(String name, Kind kind, @Nullable Log log, InputStream input) throws IOException {
    this.name = name;
    this.kind = kind;
    byte[] head = input.readNBytes(log == null ? HEAD_BYTES : LOG_HEAD_BYTES);
    Header header = findHeader(kind, Arrays.copyOf(head, Math.min(head.length, HEAD_BYTES)));
    if (log != null && (header == null || log.isHeader(header.columns))) {
      header = findLog(log, head, header);
    }
    if (header == null) {
      throw new DataException(
          "%s, line 1: no header was found. A %s is CSV that starts with %s"
              .formatted(name, kind.noun(), kind.headerHelp()));
    }
    separator = header.separator;
    columns = header.columns;
    for (int i = 0; i < columns.size(); i++) {
      places.merge(columns.get(i), i, (_, _) -> REPEATED);
    }
    headerLine = header.line;
    isLog = header.isLog;
    records =
        new Records(
            new SequenceInputStream(new ByteArrayInputStream(head), input), separator, isLog);
  }

  private static @Nullable Header findHeader(Kind kind, byte[] head) {
    for (char separator : SEPARATORS) {
      Header header =
          find(
              new Records(new ByteArrayInputStream(head), separator, false),
              (names, line) ->
                  kind.isHeader().test(names) ? new Header(names, line, separator, false) : null);
      if (header != null) {
        return header;
      }
    }
    return null;
  }

  /** A log starts at its header or at its first row, whichever comes first. */
  private static @Nullable Header findLog(Log log, byte[] head, @Nullable Header known) {
    char separator = known == null ? ',' : known.separator;
    return find(
        new Records(new ByteArrayInputStream(head), separator, true),
        (names, line) ->
            log.isHeader(names)
                ? new Header(names, line, separator, true)
                : log.columnsOf(names)
                    .map(columns -> new Header(columns, 0, separator, true))
                    .orElse(null));
  }

  private static @Nullable Header find(
      Records rows, BiFunction<List<String>, Long, @Nullable Header> asHeader) {
    try {
      while (rows.hasNext()) {
        Records.Row row = rows.next();
        Header header =
            asHeader.apply(row.cells().stream().map(Table::normalized).toList(), row.line());
        if (header != null) {
          return header;
        }
      }
      return null;
    } catch (CsvParseException _) {
      // Quotes make sense only with the right separator.
      return null;
    }
  }

  private static String normalized(String cell) {
    return cell.replace('\u00a0', ' ').strip().toLowerCase(Locale.ROOT).replace(' ', '_');
  }

  /** The header's cells, as {@link Kind#isHeader} was given them. */
  public List<String> columns() {
    return columns;
  }

  public long line() {
    return line;
  }

  /** Moves to the next row that holds data, and returns whether there is one. */
  public boolean next() {
    try {
      while (records.hasNext()) {
        Records.Row row = records.next();
        line = row.line();
        cells = row.cells();
        checkLimits();
        if (line > headerLine && holdsData()) {
          if (isLog) {
            isUnended = records.isUnended();
          } else {
            requireWidth();
          }
          return true;
        }
      }
      return false;
    } catch (CsvParseException e) {
      throw error(line + 1, "this is not CSV, or a cell is far too long; look for a stray quote");
    } catch (UncheckedIOException e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      throw error(line + 1, "the file is damaged or cut short (" + cause.getMessage() + ")");
    }
  }

  private void checkLimits() {
    for (String cell : cells) {
      chars += cell.length() + 1;
    }
    if (line > kind.mostLines() || chars > MOST_CHARS) {
      throw error(
          "a %s has at most %d lines and %s of text; %s"
              .formatted(
                  kind.noun(), kind.mostLines(), new ByteSize(MOST_CHARS), kind.lengthHelp()));
    }
  }

  /**
   * Whether the row is other than empty, a comment, or the header again as joined files have it.
   */
  private boolean holdsData() {
    boolean isEmpty = true;
    boolean isHeader = cells.size() == columns.size();
    for (int i = 0; i < cells.size() && (isEmpty || isHeader); i++) {
      String cell = normalized(cells.get(i));
      isEmpty &= cell.isEmpty();
      isHeader = isHeader && cell.equals(columns.get(i));
    }
    return !(isEmpty || isHeader || (cells.size() == 1 && cells.getFirst().startsWith("#")));
  }

  /** The row's cells, as they were written. */
  public List<String> cells() {
    return cells;
  }

  /** Whether this is a log's last line, and has no line end. */
  public boolean isUnended() {
    return isUnended;
  }

  public boolean isShort() {
    return cells.size() < columns.size() && !columns.get(cells.size()).isEmpty();
  }

  /** The error for a row that {@link #isShort}. */
  public DataException shortness() {
    return error(
        "the row ends before the column %s; was the file cut short?"
            .formatted(quoted(columns.get(cells.size()))));
  }

  /** Refuses a row with fewer or more cells than the header. */
  public void requireWidth() {
    if (isShort()) {
      throw shortness();
    }
    for (int i = columns.size(); i < cells.size(); i++) {
      if (!cells.get(i).isBlank()) {
        throw error("the row has more cells than the header; write numbers without separators");
      }
    }
  }

  /** A cell without its padding, which is empty if the row or the file lacks it. */
  public String optional(String column) {
    int index = places.getOrDefault(column, Integer.MAX_VALUE);
    if (index == REPEATED) {
      throw error(headerLine, "two columns are named '%s'; rename or remove one".formatted(column));
    }
    return index >= cells.size() ? "" : cells.get(index).replace('\u00a0', ' ').strip();
  }

  public String text(String column) {
    String cell = optional(column);
    if (cell.isEmpty()) {
      throw error("the column '%s' is empty".formatted(column));
    }
    return cell;
  }

  public long number(String column) {
    String cell = text(column);
    try {
      if (cell.chars().allMatch(c -> c >= '0' && c <= '9')) {
        return Long.parseLong(cell);
      }
      Matcher number = WHOLE_NUMBER.matcher(cell);
      if (number.matches()) {
        return Long.parseLong(number.group(1).replaceAll("[^\\d-]", ""));
      }
    } catch (NumberFormatException _) {
      throw error("%s in the column '%s' is too large".formatted(quoted(cell), column));
    }
    throw error(
        "%s in the column '%s' is not a whole number; write all its digits, as in 1048576"
            .formatted(quoted(cell), column));
  }

  /** A number that may have a fraction, after a point or a comma, and an exponent. */
  public double decimal(String column) {
    String cell = text(column);
    if (ONE_GROUP.matcher(cell).matches()) {
      if (separator != ',') {
        throw error(
            "%s in the column '%s' could be a fraction or thousands; write it without grouping, or with a fourth decimal"
                .formatted(quoted(cell), column));
      }
      return Double.parseDouble(cell.replace(",", ""));
    }
    if (DECIMAL.matcher(cell).matches()) {
      return Double.parseDouble(cell.replace(',', '.'));
    }
    if (!WHOLE_NUMBER.matcher(cell).matches()) {
      throw error("%s in the column '%s' is not a number".formatted(quoted(cell), column));
    }
    return (double) number(column);
  }

  /** Whether a cell says that its row holds the sums of the others. */
  public boolean labelsSum(String column) {
    return SUM_LABEL.matcher(optional(column)).matches();
  }

  /** A cell as a message may show it: short, and unable to steer the terminal. */
  public static String quoted(String cell) {
    String shown = cell.length() > SHOWN_CHARS ? cell.substring(0, SHOWN_CHARS) + "..." : cell;
    return "'" + shown.replaceAll("\\p{Cc}", "?") + "'";
  }

  public DataException error(String problem) {
    return error(line, problem);
  }

  public DataException error(long at, String problem) {
    return new DataException("%s, line %d: %s".formatted(name, at, problem));
  }
}
