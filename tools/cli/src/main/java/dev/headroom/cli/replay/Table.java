package dev.headroom.cli.replay;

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
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A trace file's rows under its header, one at a time, with errors that name the line. */
final class Table {
  /** Twenty times the longest trace of a real program that we have. */
  static final int MOST_LINES = 5_000_000;

  private static final int MOST_CELL_CHARS = 1 << 16;
  private static final long MOST_CHARS = 1L << 29;
  private static final int HEAD_BYTES = 1 << 14;
  private static final int SHOWN_CHARS = 40;
  private static final char[] SEPARATORS = {',', ';', '\t', '|'};

  /** Digits, perhaps in groups of three, perhaps with a fraction of zero. */
  private static final Pattern WHOLE_NUMBER =
      Pattern.compile(
          "([+-]?(?:\\d{1,19}|\\d{1,3}(?:[,'’_\\h]\\d{3}){1,6}|\\d{1,3}(?:\\.\\d{3}){2,6}))(?:[.,]00?)?");

  private final String name;
  private final Format format;
  private final List<String> columns;
  private final long headerLine;
  private final Iterator<CsvRecord> records;
  private List<String> cells = List.of();
  private long line;
  private long chars;

  private record Header(Format format, List<String> columns, long line, char separator) {}

  /** Finds the header, below any title. The caller closes the input. */
  Table(String name, InputStream input) throws IOException {
    this.name = name;
    byte[] head = input.readNBytes(HEAD_BYTES);
    Header header = findHeader(head);
    if (header == null) {
      throw new DataException(
          name
              + ", line 1: no header was found. A trace is CSV that starts with op,id,bytes,stream or"
              + " Thread,Time,Action,Pointer,Size,Stream or id,lower,upper,size; convert a PyTorch"
              + " snapshot with scripts/snapshot_to_trace.py");
    }
    format = header.format;
    columns = header.columns;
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

  private static @Nullable Header findHeader(byte[] head) {
    for (char separator : SEPARATORS) {
      Header header = findHeader(head, separator);
      if (header != null) {
        return header;
      }
    }
    return null;
  }

  private static @Nullable Header findHeader(byte[] head, char separator) {
    try {
      for (var rows = records(new ByteArrayInputStream(head), separator); rows.hasNext(); ) {
        CsvRecord row = rows.next();
        List<String> names = row.getFields().stream().map(Table::normalized).toList();
        for (Format format : Format.values()) {
          if (format.hasHeader(names)) {
            return new Header(format, names, row.getStartingLineNumber(), separator);
          }
        }
      }
      return null;
    } catch (CsvParseException _) {
      // Quotes make sense only with the right separator.
      return null;
    }
  }

  private static String normalized(String cell) {
    return cell.replace('\u00a0', ' ').strip().toLowerCase(Locale.ROOT);
  }

  Format format() {
    return format;
  }

  long line() {
    return line;
  }

  /** Moves to the next row that holds data, and returns whether there is one. */
  boolean next() {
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
    if (line > MOST_LINES || chars > MOST_CHARS) {
      throw error(
          "a trace has at most %d lines and %s of text; replay its first part"
              .formatted(MOST_LINES, new ByteSize(MOST_CHARS)));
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
  String optional(String column) {
    int index = columns.indexOf(column);
    return index < 0 || index >= cells.size()
        ? ""
        : cells.get(index).replace('\u00a0', ' ').strip();
  }

  String text(String column) {
    String cell = optional(column);
    if (cell.isEmpty()) {
      throw error("the column '%s' is empty".formatted(column));
    }
    return cell;
  }

  long number(String column) {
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

  /** A cell as a message may show it: short, and unable to steer the terminal. */
  static String quoted(String cell) {
    String shown = cell.length() > SHOWN_CHARS ? cell.substring(0, SHOWN_CHARS) + "..." : cell;
    return "'" + shown.replaceAll("\\p{Cc}", "?") + "'";
  }

  DataException error(String problem) {
    return error(line, problem);
  }

  DataException error(long at, String problem) {
    return new DataException("%s, line %d: %s".formatted(name, at, problem));
  }
}
