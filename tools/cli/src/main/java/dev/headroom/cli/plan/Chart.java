package dev.headroom.cli.plan;

import dev.headroom.api.ByteSize;
import dev.headroom.checkpoint.Schedule;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Extra forward work against memory, drawn with characters. */
final class Chart {
  static final int COLUMNS = 64;

  private static final int ROWS_PER_PASS = 10;

  /** The leanest schedules repeat the pass many times, and would flatten the rest. */
  private static final int TOP_ROW = 15;

  private static final int ROWS_PER_LABEL = 5;
  private static final String MARGIN = " ".repeat(7);

  private final long mostBytes;
  private final char[][] cells = new char[TOP_ROW + 1][COLUMNS + 1];

  Chart(long mostBytes) {
    this.mostBytes = Math.max(1, mostBytes);
    for (char[] row : cells) {
      Arrays.fill(row, ' ');
    }
  }

  void markBudget(long bytes) {
    if (bytes <= mostBytes) {
      for (char[] row : cells) {
        row[column(bytes)] = ':';
      }
    }
  }

  /** A letter whose place another has goes to the right of it. */
  void mark(Schedule schedule, char symbol) {
    long row = Math.round(schedule.extraWork() * ROWS_PER_PASS);
    if (row <= TOP_ROW && schedule.peakBytes() <= mostBytes) {
      int column = column(schedule.peakBytes());
      while (column < cells[(int) row].length && Character.isLetter(cells[(int) row][column])) {
        column++;
      }
      if (column == cells[(int) row].length) {
        cells[(int) row] = Arrays.copyOf(cells[(int) row], column + 1);
      }
      cells[(int) row][column] = symbol;
    }
  }

  List<String> lines() {
    List<String> lines = new ArrayList<>(List.of("extra forward work"));
    for (int row = TOP_ROW; row >= 0; row--) {
      String label =
          row % ROWS_PER_LABEL == 0
              ? "%5s +".formatted(100 * row / ROWS_PER_PASS + "%")
              : "      |";
      lines.add((label + new String(cells[row])).stripTrailing());
    }
    lines.add(MARGIN + ("+" + "-".repeat(COLUMNS / 4 - 1)).repeat(4) + "+");
    StringBuilder labels = new StringBuilder(MARGIN);
    for (int quarter = 0; quarter <= 4; quarter++) {
      labels.append(("%-" + COLUMNS / 4 + "s").formatted(new ByteSize(mostBytes * quarter / 4)));
    }
    lines.add(labels.toString().stripTrailing());
    lines.add(MARGIN + "peak memory");
    return lines;
  }

  private int column(long bytes) {
    return (int) Math.round((double) bytes / mostBytes * COLUMNS);
  }
}
