package dev.headroom.cli.replay;

import java.util.List;

/** The kinds of trace file, each known by the columns that it must have. */
enum Format {
  HEADROOM("op,id,bytes"),
  RMM("action,pointer,size"),
  MINIMALLOC("id,lower,upper,size");

  private final String columns;

  Format(String columns) {
    this.columns = columns;
  }

  boolean hasHeader(List<String> names) {
    return names.containsAll(List.of(columns.split(",", -1)));
  }
}
