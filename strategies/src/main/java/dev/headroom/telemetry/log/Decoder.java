package dev.headroom.telemetry.log;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.api.Tier;
import dev.headroom.telemetry.log.LogEvent.Access;
import dev.headroom.telemetry.log.LogEvent.Allocated;
import dev.headroom.telemetry.log.LogEvent.BudgetSet;
import dev.headroom.telemetry.log.LogEvent.Call;
import dev.headroom.telemetry.log.LogEvent.Cause;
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
import dev.headroom.telemetry.log.LogEvent.Outcome;
import dev.headroom.telemetry.log.LogEvent.Place;
import dev.headroom.telemetry.log.LogEvent.Prefetched;
import dev.headroom.telemetry.log.LogEvent.Ran;
import dev.headroom.telemetry.log.LogEvent.Range;
import dev.headroom.telemetry.log.LogEvent.Released;
import dev.headroom.telemetry.log.LogEvent.Requested;
import dev.headroom.telemetry.log.LogEvent.Reserved;
import dev.headroom.telemetry.log.LogEvent.Returned;
import dev.headroom.telemetry.log.LogEvent.Role;
import dev.headroom.telemetry.log.LogEvent.Route;
import dev.headroom.telemetry.log.LogEvent.ScopeClosed;
import dev.headroom.telemetry.log.LogEvent.ScopeLimited;
import dev.headroom.telemetry.log.LogEvent.ScopeOpened;
import dev.headroom.telemetry.log.LogEvent.StreamSeen;
import dev.headroom.telemetry.log.LogEvent.TensorClosed;
import dev.headroom.telemetry.log.LogEvent.TensorCreated;
import dev.headroom.telemetry.log.LogEvent.TensorMarked;
import dev.headroom.telemetry.log.LogEvent.TensorShared;
import dev.headroom.telemetry.log.LogEvent.Transferred;
import dev.headroom.telemetry.log.LogEvent.Trouble;
import dev.headroom.telemetry.log.LogEvent.Use;
import dev.headroom.telemetry.log.LogEvent.Used;
import dev.headroom.telemetry.log.LogEvent.Waited;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Reads the events of one block. It trusts no length, count or choice in it. */
final class Decoder {
  /** The bytes are not an event. The message completes "The log is damaged:". */
  static final class MalformedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    MalformedException(String message) {
      super(message);
    }
  }

  private final byte[] bytes;
  private int at;
  private long time;

  Decoder(byte[] bytes) {
    this.bytes = bytes;
  }

  boolean hasNext() {
    return at < bytes.length;
  }

  LogEvent next() {
    int kind = (int) Math.min(number(), Integer.MAX_VALUE);
    time += signed();
    if (time < 0) {
      throw new MalformedException("a time is negative");
    }
    return switch (kind) {
      case 1 ->
          new Opened(
              time, number(), text(), text(), number(), number(), number(), text(), text(),
              number());
      case 2 -> new BudgetSet(time, choice(Tier.values()), number());
      case 3 -> new Reserved(time, choice(Tier.values()), number());
      case 4 -> new Used(time, choice(Tier.values()), number());
      case 5 -> new StreamSeen(time, number(), choice(Role.values()));
      case 6 -> new ScopeOpened(time, number(), text());
      case 7 -> new ScopeLimited(time, number(), number());
      case 8 -> new ScopeClosed(time, number());
      case 9 -> new Fetched(time, number(), number());
      case 10 -> new Returned(time, number(), number());
      case 11 -> new Allocated(time, number(), number(), number(), number(), range());
      case 12 -> new Freed(time, number(), number());
      case 13 -> new Moved(time, number(), number(), number());
      case 14 ->
          new TensorCreated(time, number(), number(), text(), text(), number(), flag(), text());
      case 15 -> new TensorMarked(time, number(), flag(), integer(), flag());
      case 16 -> new TensorShared(time, number(), number());
      case 17 -> new TensorClosed(time, number());
      case 18 -> new Requested(time, choice(Call.values()), ranges());
      case 19 -> new Declared(time, number(), integer(), integer(), uses());
      case 20 -> new Leased(time, number(), number(), uses());
      case 21 -> new Released(time, number());
      case 22 -> new Evicted(time, choice(Tier.values()), range());
      case 23 -> new Prefetched(time, range(), choice(Outcome.values()));
      case 24 -> new Found(time, number(), choice(Place.values()), integer());
      case 25 -> new Transferred(time, number(), choice(Route.values()), range());
      case 26 -> new Ran(time, number(), number(), number(), number(), number());
      case 27 -> new Waited(time, number(), choice(Cause.values()), number());
      case 28 -> new Marked(time, text());
      case 29 -> new Noticed(time, choice(Trouble.values()), text());
      case 30 -> new Dropped(time, number());
      case 31 -> new Closed(time, counters());
      default -> throw new MalformedException("no event is of kind " + kind);
    };
  }

  private long bits() {
    long value = 0;
    for (int shift = 0; shift < Long.SIZE && hasNext(); shift += 7) {
      byte next = bytes[at++];
      value |= (next & 0x7FL) << shift;
      if (next >= 0) {
        return value;
      }
    }
    throw new MalformedException("a number has no end");
  }

  private long number() {
    long value = bits();
    if (value < 0) {
      throw new MalformedException("a size or an id is negative");
    }
    return value;
  }

  private long signed() {
    long value = bits();
    return (value >>> 1) ^ -(value & 1);
  }

  private int integer() {
    long value = signed();
    if (value != (int) value) {
      throw new MalformedException("a number is out of range");
    }
    return (int) value;
  }

  private int below(long limit) {
    long value = number();
    if (value >= limit) {
      throw new MalformedException("a count or a choice is out of range");
    }
    return (int) value;
  }

  /** A count of things that take at least a byte each, and so must fit in the rest. */
  private int count() {
    return below(bytes.length - at);
  }

  private boolean flag() {
    return below(2) == 1;
  }

  private <E> E choice(E[] choices) {
    return choices[below(choices.length)];
  }

  private String text() {
    int length = count();
    if (length > bytes.length - at) {
      throw new MalformedException("a text has no end");
    }
    at += length;
    return new String(bytes, at - length, length, UTF_8);
  }

  private Range range() {
    return new Range(number(), number(), number());
  }

  private List<Range> ranges() {
    return list(this::range);
  }

  private List<Use> uses() {
    return list(() -> new Use(range(), choice(Access.values()), flag()));
  }

  private <T> List<T> list(Supplier<T> element) {
    List<T> list = new ArrayList<>();
    for (int left = count(); left > 0; left--) {
      list.add(element.get());
    }
    return list;
  }

  private Map<String, Long> counters() {
    Map<String, Long> counters = new LinkedHashMap<>();
    for (int left = count(); left > 0; left--) {
      counters.put(text(), number());
    }
    return counters;
  }
}
