package dev.headroom.cli.replay;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The kinds of trace file, each known by the columns that it must have. */
enum Format {
  HEADROOM("op,id,bytes"),
  RMM("action,pointer,size"),
  MINIMALLOC("id,lower,upper,size");

  private final String columns;

  Format(String columns) {
    this.columns = columns;
  }

  static Optional<Format> of(List<String> header) {
    return Stream.of(values())
        .filter(format -> header.containsAll(List.of(format.columns.split(",", -1))))
        .findFirst();
  }
}
