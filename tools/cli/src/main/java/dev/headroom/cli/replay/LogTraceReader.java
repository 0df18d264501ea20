package dev.headroom.cli.replay;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.telemetry.log.EventLogReader;
import dev.headroom.telemetry.log.LogEvent;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;

/** Reads the blocks of an event log, tensors' and buffers' alike, as a trace. */
final class LogTraceReader {
  private record Block(int buffer, long byteSize, int stream) {}

  private final String name;
  private final Trace.Builder trace = new Trace.Builder();
  private final Map<Long, Block> byOffset = new HashMap<>();
  private final Map<Long, Integer> streams = new HashMap<>();
  private long position;
  private long allocations;

  private LogTraceReader(String name) {
    this.name = name;
    trace.unit = "event";
  }

  /**
   * Reads a log up to its end or its cut.
   *
   * @throws DataException if it is damaged, or is past a limit
   */
  static Trace read(InputStream input, String name) {
    LogTraceReader reader = new LogTraceReader(name);
    try (EventLogReader log = EventLogReader.open(input, name)) {
      for (LogEvent event = log.next(); event != null; event = log.next()) {
        reader.add(event);
      }
      reader.trace.note = log.note().orElse("");
    }
    if (reader.allocations == 0) {
      throw new DataException(
          "%s has no allocation, so there is nothing to replay".formatted(name));
    }
    return reader.trace.build();
  }

  private void add(LogEvent event) {
    position++;
    switch (event) {
      case LogEvent.Allocated e -> allocate(e);
      case LogEvent.Freed e -> free(e.offset());
      case LogEvent.Moved e -> {
        Block block = byOffset.remove(e.from());
        if (block != null) {
          free(e.to());
          byOffset.put(e.to(), block);
        }
      }
      case LogEvent.Noticed e when e.trouble() == LogEvent.Trouble.OUT_OF_BUDGET ->
          trace.failures++;
      default -> {}
    }
  }

  private void allocate(LogEvent.Allocated event) {
    // A log with gaps may lack the free of an earlier block here, or a later free's allocation.
    free(event.offset());
    long byteSize = event.range().byteSize();
    int stream = streams.computeIfAbsent(event.stream(), _ -> streams.size());
    int buffer = trace.allocate(byteSize, stream, position);
    byOffset.put(event.offset(), new Block(buffer, byteSize, stream));
    if (++allocations > TraceReader.MOST_LINES / 2) {
      throw pastLimit(TraceReader.MOST_LINES / 2 + " allocations");
    }
    if (byOffset.size() > TraceReader.MOST_LIVE_BUFFERS) {
      throw pastLimit(TraceReader.MOST_LIVE_BUFFERS + " buffers live");
    }
    if (stream >= TraceReader.MOST_STREAMS) {
      throw pastLimit(TraceReader.MOST_STREAMS + " streams");
    }
    if (Math.max(byteSize, trace.peakLiveBytes) > TraceReader.MOST_LIVE_BYTES) {
      throw pastLimit(new ByteSize(TraceReader.MOST_LIVE_BYTES) + " live");
    }
  }

  private void free(long offset) {
    Block block = byOffset.remove(offset);
    if (block != null) {
      trace.free(block.buffer, block.byteSize, block.stream);
    }
  }

  private DataException pastLimit(String limit) {
    return new DataException(
        "%s, event %d: a trace has at most %s; replay the log's first part, as head -c cuts it"
            .formatted(name, position, limit));
  }
}
