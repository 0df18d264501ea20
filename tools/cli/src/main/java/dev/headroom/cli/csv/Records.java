package dev.headroom.cli.csv;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.CsvRecord;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Iterator;
import java.util.List;
import java.util.regex.Pattern;

/** Splits a file into rows of cells. */
final class Records {
  private static final int MOST_CELL_CHARS = 1 << 16;

  /** Unicode has no such characters, so as separator and quote they leave lines whole. */
  private static final char NO_SEPARATOR = '\uffff';

  private static final char NO_QUOTE = '\ufffe';

  record Row(long line, List<String> cells) {}

  private final char separator;
  private final Pattern splitter;
  private final boolean byLine;
  private final Iterator<CsvRecord> records;
  private boolean atLineEnd;

  /**
   * Starts reading.
   *
   * @param byLine whether a quote ends with its line, so that a stray one swallows no rows
   */
  Records(InputStream input, char separator, boolean byLine) {
    this.separator = separator;
    this.byLine = byLine;
    splitter = Pattern.compile(Pattern.quote(String.valueOf(separator)));
    records =
        (byLine ? reader(NO_SEPARATOR).quoteCharacter(NO_QUOTE) : reader(separator))
            .detectBomHeader(true)
            .maxBufferSize(MOST_CELL_CHARS)
            .ofCsvRecord(new EndWatcher(input))
            .iterator();
  }

  private static CsvReader.CsvReaderBuilder reader(char separator) {
    return CsvReader.builder()
        .fieldSeparator(separator)
        .skipEmptyLines(false)
        .allowExtraFields(true)
        .allowMissingFields(true)
        .trimWhitespacesAroundQuotes(true);
  }

  boolean hasNext() {
    return records.hasNext();
  }

  Row next() {
    CsvRecord record = records.next();
    List<String> cells = record.getFields();
    return new Row(record.getStartingLineNumber(), byLine ? split(String.join("", cells)) : cells);
  }

  /** Whether the row just given is the last, and has no line end. */
  boolean isUnended() {
    return !hasNext() && !atLineEnd;
  }

  private List<String> split(String line) {
    if (line.indexOf('"') < 0) {
      return List.of(splitter.split(line, -1));
    }
    try {
      return reader(separator)
          .maxBufferSize(2 * line.length() + 2)
          .ofCsvRecord(line)
          .iterator()
          .next()
          .getFields();
    } catch (CsvParseException _) {
      // Another writer's line need not be CSV.
      return List.of(splitter.split(line, -1));
    }
  }

  private final class EndWatcher extends FilterInputStream {
    EndWatcher(InputStream input) {
      super(input);
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
      int count = in.read(bytes, offset, length);
      for (int i = offset + count - 1; i >= offset; i--) {
        // Zeros pad wide characters, and files after a crash.
        if (bytes[i] != 0) {
          atLineEnd = bytes[i] == '\n' || bytes[i] == '\r';
          break;
        }
      }
      return count;
    }
  }
}
