package dev.headroom.cli.plan;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.checkpoint.Chain;
import dev.headroom.cli.csv.Table;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Reads a chain from CSV. */
final class ChainReader {
  private static final String STAGE = "stage";
  private static final String NAME = "name";
  private static final String FLOPS = "forward_flops";
  private static final String OUTPUT = "output_bytes";
  private static final String SAVED = "saved_bytes";
  private static final String SCRATCH = "scratch_bytes";

  /** A spreadsheet may write out all its rows, though they are empty. */
  private static final int MOST_LINES = 1 << 21;

  private static final Table.Kind CHAIN =
      new Table.Kind(
          "chain",
          columns -> columns.containsAll(List.of(FLOPS, OUTPUT, SAVED)),
          String.join(",", STAGE, NAME, FLOPS, OUTPUT, SAVED),
          MOST_LINES,
          "remove its empty rows");

  private record Row(long line, String name, double flops, long output, long saved, long scratch) {}

  private final Table table;
  private final NavigableMap<Long, Row> rows = new TreeMap<>();

  private ChainReader(Table table) {
    this.table = table;
  }

  /**
   * Reads a file.
   *
   * @throws DataException if it is no chain, or is past a limit; it names the line
   */
  static Chain read(Path file) {
    return Table.read(file, CHAIN, table -> new ChainReader(table).read());
  }

  private Chain read() {
    while (table.next()) {
      if (!table.labelsSum(STAGE) && !(table.labelsSum(NAME) && table.optional(STAGE).isEmpty())) {
        readRow();
      }
    }
    if (rows.isEmpty()) {
      throw table.error("the chain ends without any stage");
    }
    Chain.Builder chain = Chain.builder();
    long expected = 1;
    for (Map.Entry<Long, Row> entry : rows.entrySet()) {
      Row row = entry.getValue();
      if (entry.getKey() != expected) {
        throw table.error(
            row.line(),
            "stage %d comes where stage %d should; number the stages from 1, without gaps"
                .formatted(entry.getKey(), expected));
      }
      expected++;
      try {
        chain
            .stage(row.name(), row.flops(), row.output(), row.saved())
            .scratchBytes(row.scratch(), row.scratch(), row.scratch());
      } catch (IllegalArgumentException e) {
        throw table.error(row.line(), String.valueOf(e.getMessage()));
      }
    }
    return chain.build();
  }

  private void readRow() {
    if (rows.size() == Chain.MOST_STAGES) {
      throw table.error(
          "a chain has at most %d stages; merge neighbouring ones".formatted(Chain.MOST_STAGES));
    }
    long stage = table.columns().contains(STAGE) ? table.number(STAGE) : rows.size() + 1;
    double flops = table.decimal(FLOPS);
    requireNotNegative(FLOPS, flops < 0);
    long scratch = table.optional(SCRATCH).isEmpty() ? 0 : size(SCRATCH);
    Row row =
        new Row(table.line(), table.optional(NAME), flops, size(OUTPUT), size(SAVED), scratch);
    Row earlier = rows.put(stage, row);
    if (earlier != null) {
      throw table.error("stage %d is already on line %d".formatted(stage, earlier.line()));
    }
  }

  private long size(String column) {
    String cell = table.text(column);
    if (cell.matches("[\\d.]+\\h*[kKmMgGtT]?i?[bB]")) {
      try {
        return ByteSize.parse(cell).bytes();
      } catch (IllegalArgumentException _) {
        throw table.error(
            "%s in the column '%s' is not a size".formatted(Table.quoted(cell), column));
      }
    }
    long bytes = table.number(column);
    requireNotNegative(column, bytes < 0);
    return bytes;
  }

  private void requireNotNegative(String column, boolean isNegative) {
    if (isNegative) {
      throw table.error("the column '%s' cannot be negative".formatted(column));
    }
  }
}
