package dev.headroom.cli.csv;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.CsvRecord;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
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

  private static final int MOST_CELL_CHARS = 1 << 16;
  private static final long MOST_CHARS = 1L << 29;
  private static final int HEAD_BYTES = 1 << 14;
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
  private final Iterator<CsvRecord> records;
  private List<String> cells = List.of();
  private long line;
  private long chars;

  private record Header(List<String> columns, long line, char separator) {}

  /**
   * Opens a file, which may be gzipped, and has a function read it.
   *
   * @throws DataException if it is not of that kind, or is past a limit
   */
  public static <T> T read(Path file, Kind kind, Function<Table, T> reader) {
    return InputFile.read(file, input -> reader.apply(new Table(file.toString(), kind, input)));
  }

  /** Finds the header, below any title. */
  public Table(String name, Kind kind, InputStream input) throws IOException {
    this.name = name;
    this.kind = kind;
    byte[] head = input.readNBytes(HEAD_BYTES);
    Header header = findHeader(kind, head);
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
    records =
        records(new SequenceInputStream(new ByteArrayInputStream(head), input), header.separator);
  }

  private static Iterator<CsvRecord> records(InputStream input, char separator) {
    return CsvReader.builder()
        .fieldSeparator(separator)
        .detectBomHeader(true)
        .skipEmptyLines(false)
        .allowExtraFields(true)
        .allowMissingFields(true)
        .trimWhitespacesAroundQuotes(true)
        .maxBufferSize(MOST_CELL_CHARS)
        .ofCsvRecord(input)
        .iterator();
  }

  private static @Nullable Header findHeader(Kind kind, byte[] head) {
    for (char separator : SEPARATORS) {
      Header header = findHeader(kind, head, separator);
      if (header != null) {
        return header;
      }
    }
    return null;
  }

  private static @Nullable Header findHeader(Kind kind, byte[] head, char separator) {
    try {
      for (var rows = records(new ByteArrayInputStream(head), separator); rows.hasNext(); ) {
        CsvRecord row = rows.next();
        List<String> names = row.getFields().stream().map(Table::normalized).toList();
        if (kind.isHeader().test(names)) {
          return new Header(names, row.getStartingLineNumber(), separator);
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
        CsvRecord row = records.next();
        line = row.getStartingLineNumber();
        cells = row.getFields();
        checkLimits();
        if (line > headerLine && holdsData()) {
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
    if (isEmpty || isHeader || (cells.size() == 1 && cells.getFirst().startsWith("#"))) {
      return false;
    }
    if (cells.size() < columns.size() && !columns.get(cells.size()).isEmpty()) {
      throw error(
          "the row ends before the column %s; was the file cut short?"
              .formatted(quoted(columns.get(cells.size()))));
    }
    for (int i = columns.size(); i < cells.size(); i++) {
      if (!cells.get(i).isBlank()) {
        throw error("the row has more cells than the header; write numbers without separators");
      }
    }
    return true;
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
