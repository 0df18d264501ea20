package dev.headroom.benchmarks.replay;

import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.cli.replay.Trace;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** A trace that is made up in memory, for {@code headroom replay}. */
final class TraceFile {
  private final StringBuilder rows = new StringBuilder("op,id,bytes\n");

  /** A trace's first events on one stream, with every size multiplied. */
  static TraceFile of(Trace trace, int eventCount, double factor) {
    TraceFile file = new TraceFile();
    for (int event = 0; event < eventCount; event++) {
      int buffer = trace.buffer(event);
      file.add(trace.isFree(event), buffer, (long) Math.ceil(trace.byteSize(buffer) * factor));
    }
    return file;
  }

  void add(boolean isFree, int id, long byteSize) {
    rows.append(isFree ? "free," : "alloc,").append(id).append(',').append(byteSize).append('\n');
  }

  Path writeIn(Scratch folder) {
    try {
      return Files.writeString(folder.resolve("trace.csv"), rows);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
