package dev.headroom.report;

import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * What the logged program asked for, without what the runtime made of it. Only the start of a long
 * log is kept, or what precedes a gap.
 */
final class Script {
  /** About twenty steps of a twelve-layer GPT-2, which take seconds to replay. */
  private static final long MOST_WORK = 150_000;

  /** The store works by pages, so so many bytes cost about as much as one more tensor. */
  private static final long BYTES_PER_WORK = 8 << 20;

  /** Events are kept with their texts, so long ones count for more. */
  private static final long CHARS_PER_WORK = 128;

  private static final long ALLOCATION_SPACING = 1 << 30;

  final List<LogEvent> events = new ArrayList<>();

  /** Of all leases, and of those that were kept. Doubles, since these sums have no bound. */
  double leasedBytes;

  double keptLeasedBytes;

  /** Whether the pool mapped memory into the middle of an address range. */
  boolean sawMapping;

  /** Whether it used blocks, of which the log does not say what they overlap. */
  boolean hasBlocks;

  /** Whether it used regions, of which the log does not say what each lease needed. */
  boolean hasRegions;

  private final Set<Long> buffers = new HashSet<>();
  private long work;

  static boolean isBlock(LogEvent.TensorCreated tensor) {
    return tensor.type().endsWith(" block");
  }

  static boolean isRegion(LogEvent.TensorCreated tensor) {
    return tensor.type().equals("region");
  }

  static long bytesOf(LogEvent.Leased lease) {
    long bytes = 0;
    for (LogEvent.Use use : lease.uses()) {
      // It stops at the largest long, since a log's figures may be any.
      bytes += Math.min(use.range().byteSize(), Long.MAX_VALUE - bytes);
    }
    return bytes;
  }

  void add(LogEvent event) {
    double leased = event instanceof LogEvent.Leased lease ? bytesOf(lease) : 0;
    leasedBytes += leased;
    sawMapping |= event instanceof LogEvent.Fetched e && e.offset() % ALLOCATION_SPACING != 0;
    hasBlocks |= event instanceof LogEvent.TensorCreated e && isBlock(e);
    hasRegions |= event instanceof LogEvent.TensorCreated e && isRegion(e);
    if (work > MOST_WORK) {
      return;
    }
    long cost = costOf(event);
    work += Math.clamp(cost, 0, MOST_WORK + 1);
    if (cost != 0 && work <= MOST_WORK) {
      events.add(event);
      keptLeasedBytes += leased;
    }
  }

  /** 0 for what the runtime did by itself. */
  private long costOf(LogEvent event) {
    return switch (event) {
      case LogEvent.Dropped _ -> Long.MAX_VALUE;
      case LogEvent.Leased e -> costOf(e.uses().stream().map(LogEvent.Use::range).toList());
      case LogEvent.Requested e -> costOf(e.ranges());
      case LogEvent.Declared e -> 1L + e.uses().size();
      case LogEvent.Allocated e when e.range().tensor() == LogEvent.NONE -> {
        buffers.add(e.offset());
        yield 1 + e.blockBytes() / BYTES_PER_WORK;
      }
      case LogEvent.Freed e -> buffers.remove(e.offset()) ? 1 : 0;
      case LogEvent.ScopeOpened e -> costOf(e.name());
      case LogEvent.TensorCreated e -> costOf(e.name() + e.type() + e.codec());
      case LogEvent.Marked e -> costOf(e.label());
      case LogEvent.ScopeLimited _,
          LogEvent.ScopeClosed _,
          LogEvent.TensorMarked _,
          LogEvent.TensorShared _,
          LogEvent.TensorClosed _,
          LogEvent.Released _ ->
          1;
      default -> 0;
    };
  }

  private static long costOf(String text) {
    return 1 + text.length() / CHARS_PER_WORK;
  }

  private static long costOf(List<LogEvent.Range> ranges) {
    return 1 + ranges.stream().mapToLong(range -> 1 + range.byteSize() / BYTES_PER_WORK).sum();
  }
}
