package dev.headroom.cli.replay;

import dev.headroom.pool.Lifetime;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Allocations and frees in order. Buffers are numbered as they are allocated. Immutable. */
public final class Trace {
  public final long peakLiveBytes;
  final int streamCount;

  /** The requests that failed when the trace was recorded, and so are not in it. */
  final long failures;

  /** What the file lacks, or nothing. */
  final String note;

  /** How many lines the note tells of. */
  final long skippedLines;

  /** What positions in the file are counted in. */
  private final String unit;

  /** A buffer's number for its allocation, and the complement of that for its free. */
  private final int[] events;

  private final int[] streams;
  private final long[] sizes;
  private final long[] lines;

  private Trace(Builder builder) {
    events = builder.events.build().toArray();
    streams = builder.streams.build().toArray();
    sizes = builder.sizes.build().toArray();
    lines = builder.lines.build().toArray();
    peakLiveBytes = builder.peakLiveBytes;
    failures = builder.failures;
    note = builder.note;
    skippedLines = builder.skippedLines;
    unit = builder.unit;
    streamCount = Arrays.stream(streams).max().orElse(0) + 1;
  }

  /** Reads a file of any kind that {@code replay} takes. */
  public static Trace read(Path file) {
    return TraceReader.read(file);
  }

  public int eventCount() {
    return events.length;
  }

  public int bufferCount() {
    return sizes.length;
  }

  public boolean isFree(int event) {
    return events[event] < 0;
  }

  public int buffer(int event) {
    return isFree(event) ? ~events[event] : events[event];
  }

  int stream(int event) {
    return streams[event];
  }

  public long byteSize(int buffer) {
    return sizes[buffer];
  }

  long line(int buffer) {
    return lines[buffer];
  }

  /** Where in the file a buffer is allocated, in words. */
  String place(int buffer) {
    return unit + " " + line(buffer);
  }

  /** The buffers' lifetimes, on a clock that counts events. */
  List<Lifetime> lifetimes() {
    Lifetime[] lifetimes = new Lifetime[sizes.length];
    for (int event = 0; event < events.length; event++) {
      int buffer = buffer(event);
      lifetimes[buffer] =
          isFree(event)
              ? new Lifetime(lifetimes[buffer].start(), event, sizes[buffer])
              : new Lifetime(event, events.length, sizes[buffer]);
    }
    return List.of(lifetimes);
  }

  static final class Builder {
    String note = "";
    String unit = "line";
    long failures;
    long skippedLines;
    long peakLiveBytes;
    private final IntStream.Builder events = IntStream.builder();
    private final IntStream.Builder streams = IntStream.builder();
    private final LongStream.Builder sizes = LongStream.builder();
    private final LongStream.Builder lines = LongStream.builder();
    private int buffers;
    private long liveBytes;

    /** Returns the new buffer's number. */
    int allocate(long byteSize, int stream, long line) {
      events.add(buffers);
      streams.add(stream);
      sizes.add(byteSize);
      lines.add(line);
      liveBytes += byteSize;
      peakLiveBytes = Math.max(peakLiveBytes, liveBytes);
      return buffers++;
    }

    void free(int buffer, long byteSize, int stream) {
      events.add(~buffer);
      streams.add(stream);
      liveBytes -= byteSize;
    }

    Trace build() {
      return new Trace(this);
    }
  }
}
