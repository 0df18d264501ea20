package dev.headroom.telemetry.log;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.telemetry.log.LogEvent.Allocated;
import dev.headroom.telemetry.log.LogEvent.BudgetSet;
import dev.headroom.telemetry.log.LogEvent.Closed;
import dev.headroom.telemetry.log.LogEvent.Declared;
import dev.headroom.telemetry.log.LogEvent.Dropped;
import dev.headroom.telemetry.log.LogEvent.Evicted;
import dev.headroom.telemetry.log.LogEvent.Fetched;
import dev.headroom.telemetry.log.LogEvent.Found;
import dev.headroom.telemetry.log.LogEvent.Freed;
import dev.headroom.telemetry.log.LogEvent.Leased;
import dev.headroom.telemetry.log.LogEvent.Marked;
import dev.headroom.telemetry.log.LogEvent.Moved;
import dev.headroom.telemetry.log.LogEvent.Noticed;
import dev.headroom.telemetry.log.LogEvent.Opened;
import dev.headroom.telemetry.log.LogEvent.Prefetched;
import dev.headroom.telemetry.log.LogEvent.Ran;
import dev.headroom.telemetry.log.LogEvent.Range;
import dev.headroom.telemetry.log.LogEvent.Released;
import dev.headroom.telemetry.log.LogEvent.Requested;
import dev.headroom.telemetry.log.LogEvent.Reserved;
import dev.headroom.telemetry.log.LogEvent.Returned;
import dev.headroom.telemetry.log.LogEvent.ScopeClosed;
import dev.headroom.telemetry.log.LogEvent.ScopeLimited;
import dev.headroom.telemetry.log.LogEvent.ScopeOpened;
import dev.headroom.telemetry.log.LogEvent.StreamSeen;
import dev.headroom.telemetry.log.LogEvent.TensorClosed;
import dev.headroom.telemetry.log.LogEvent.TensorCreated;
import dev.headroom.telemetry.log.LogEvent.TensorMarked;
import dev.headroom.telemetry.log.LogEvent.TensorShared;
import dev.headroom.telemetry.log.LogEvent.Transferred;
import dev.headroom.telemetry.log.LogEvent.Use;
import dev.headroom.telemetry.log.LogEvent.Used;
import dev.headroom.telemetry.log.LogEvent.Waited;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Collects the events of one block, as {@link Decoder} reads them. For one thread at a time. */
final class Encoder {
  /** Longer texts are cut. It leaves room for a report with stack traces. */
  private static final int LONGEST_TEXT = 1 << 14;

  private static final int LONGEST_NUMBER_BYTES = 10;

  private byte[] bytes = new byte[2 * Framing.USUAL_BLOCK_BYTES];
  private int size;
  private int count;
  private long lastTime;

  int byteSize() {
    return size;
  }

  int eventCount() {
    return count;
  }

  /** Adds an event, unless the block would then be larger than a reader accepts. */
  boolean add(LogEvent event) {
    int before = size;
    var _ = encode(event);
    if (size > Framing.LARGEST_BLOCK_BYTES) {
      size = before;
      return false;
    }
    lastTime = event.time();
    count++;
    return true;
  }

  /** Returns the block with its header, and starts the next. */
  byte[] finish() {
    byte[] block = Framing.block(bytes, size);
    size = 0;
    count = 0;
    lastTime = 0;
    return block;
  }

  private Encoder encode(LogEvent event) {
    return switch (event) {
      case Opened e ->
          begin(1, e)
              .number(e.epochMillis())
              .text(e.backend())
              .text(e.device())
              .number(e.deviceBytes())
              .number(e.setAsideBytes())
              .number(e.alignment())
              .text(e.eviction())
              .text(e.placement())
              .number(e.timingNanos());
      case BudgetSet e -> begin(2, e).choice(e.tier()).number(e.bytes());
      case Reserved e -> begin(3, e).choice(e.tier()).number(e.bytes());
      case Used e -> begin(4, e).choice(e.tier()).number(e.bytes());
      case StreamSeen e -> begin(5, e).number(e.stream()).choice(e.role());
      case ScopeOpened e -> begin(6, e).number(e.scope()).text(e.name());
      case ScopeLimited e -> begin(7, e).number(e.scope()).number(e.deviceBytes());
      case ScopeClosed e -> begin(8, e).number(e.scope());
      case Fetched e -> begin(9, e).number(e.offset()).number(e.byteSize());
      case Returned e -> begin(10, e).number(e.offset()).number(e.byteSize());
      case Allocated e ->
          begin(11, e)
              .number(e.offset())
              .number(e.blockBytes())
              .number(e.stream())
              .number(e.scope())
              .range(e.range());
      case Freed e -> begin(12, e).number(e.offset()).number(e.blockBytes());
      case Moved e -> begin(13, e).number(e.from()).number(e.to()).number(e.blockBytes());
      case TensorCreated e ->
          begin(14, e)
              .number(e.tensor())
              .number(e.scope())
              .text(e.name())
              .text(e.type())
              .number(e.byteSize())
              .flag(e.sourced())
              .text(e.codec());
      case TensorMarked e ->
          begin(15, e)
              .number(e.tensor())
              .flag(e.keepResident())
              .integer(e.priority())
              .flag(e.discardable());
      case TensorShared e -> begin(16, e).number(e.tensor()).number(e.twin());
      case TensorClosed e -> begin(17, e).number(e.tensor());
      case Requested e -> begin(18, e).choice(e.call()).ranges(e.ranges());
      case Declared e ->
          begin(19, e).number(e.stream()).integer(e.position()).integer(e.count()).uses(e.uses());
      case Leased e -> begin(20, e).number(e.lease()).number(e.stream()).uses(e.uses());
      case Released e -> begin(21, e).number(e.lease());
      case Evicted e -> begin(22, e).choice(e.tier()).range(e.range());
      case Prefetched e -> begin(23, e).range(e.range()).choice(e.outcome());
      case Found e -> begin(24, e).number(e.tensor()).choice(e.place()).integer(e.pieces());
      case Transferred e -> begin(25, e).number(e.transfer()).choice(e.route()).range(e.range());
      case Ran e ->
          begin(26, e)
              .number(e.work())
              .number(e.stream())
              .number(e.ready())
              .number(e.start())
              .number(e.end());
      case Waited e -> begin(27, e).number(e.nanos()).choice(e.cause()).number(e.thread());
      case Marked e -> begin(28, e).text(e.label());
      case Noticed e -> begin(29, e).choice(e.trouble()).text(e.text());
      case Dropped e -> begin(30, e).number(e.count());
      case Closed e -> begin(31, e).counters(e.counters());
    };
  }

  private Encoder begin(int kind, LogEvent event) {
    return number(kind).signed(event.time() - lastTime);
  }

  private Encoder number(long value) {
    reserve(LONGEST_NUMBER_BYTES);
    long rest = value;
    for (; (rest & ~0x7F) != 0; rest >>>= 7) {
      bytes[size++] = (byte) (rest | 0x80);
    }
    bytes[size++] = (byte) rest;
    return this;
  }

  private Encoder signed(long value) {
    return number((value << 1) ^ (value >> 63));
  }

  private Encoder integer(int value) {
    return signed(value);
  }

  private Encoder flag(boolean value) {
    return number(value ? 1 : 0);
  }

  @SuppressWarnings("EnumOrdinal") // The order is part of the format, and a test holds it.
  private Encoder choice(Enum<?> value) {
    return number(value.ordinal());
  }

  private Encoder text(String value) {
    byte[] utf8 = value.substring(0, Math.min(value.length(), LONGEST_TEXT)).getBytes(UTF_8);
    number(utf8.length).reserve(utf8.length);
    System.arraycopy(utf8, 0, bytes, size, utf8.length);
    size += utf8.length;
    return this;
  }

  private Encoder range(Range range) {
    return number(range.tensor()).number(range.start()).number(range.byteSize());
  }

  private Encoder ranges(List<Range> ranges) {
    number(ranges.size());
    ranges.forEach(this::range);
    return this;
  }

  private Encoder uses(List<Use> uses) {
    number(uses.size());
    for (Use use : uses) {
      range(use.range()).choice(use.access()).flag(use.hit());
    }
    return this;
  }

  private Encoder counters(Map<String, Long> counters) {
    number(counters.size());
    counters.forEach((name, value) -> text(name).number(value));
    return this;
  }

  private void reserve(int more) {
    if (more > bytes.length - size) {
      bytes = Arrays.copyOf(bytes, 2 * (size + more));
    }
  }
}
