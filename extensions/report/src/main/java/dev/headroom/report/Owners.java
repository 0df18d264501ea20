package dev.headroom.report;

import dev.headroom.api.Tier;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;

/**
 * Names a log's tensors and buffers, and sums what happened to them. Tensors that have the same
 * name in scopes of the same name, as each step's temporaries do, count as one owner.
 */
final class Owners {
  private static final String UNKNOWN = "(unknown)";
  private static final Key LATE = new Key("(any)", "(later names)", false);

  /** A program that names each temporary anew would otherwise fill the heap. */
  private static final int MOST_OWNERS = 100_000;

  private static final int MOST_CLOSED_TENSORS = 100_000;
  private static final int LONGEST_NAME = 256;

  private record Key(String scope, String name, boolean isBuffer) {}

  /** A row of the table of tensors. */
  static final class Owner {
    final String scope;
    final String name;
    final boolean isBuffer;
    String type = "";
    long byteSize;
    long created;
    long hits;
    long misses;
    long evictions;
    long bytesToDevice;
    long bytesFromDevice;
    long diskBytes;

    Owner(String scope, String name, boolean isBuffer) {
      this.scope = scope;
      this.name = name;
      this.isBuffer = isBuffer;
    }

    long trafficBytes() {
      return bytesToDevice + bytesFromDevice;
    }

    void absorb(Owner other) {
      byteSize = Math.max(byteSize, other.byteSize);
      created += other.created;
      hits += other.hits;
      misses += other.misses;
      evictions += other.evictions;
      bytesToDevice += other.bytesToDevice;
      bytesFromDevice += other.bytesFromDevice;
      diskBytes += other.diskBytes;
    }

    private void noteNew(String newType, long newByteSize) {
      if (created++ == 0 || newByteSize > byteSize) {
        type = newType;
        byteSize = newByteSize;
      }
    }
  }

  private final Map<Key, Owner> byName = new LinkedHashMap<>();
  private final Map<Long, String> scopes = new HashMap<>();

  private final Map<Long, Owner> tensors = new HashMap<>();

  /** The last to close stay known, since a copy or a twin can still move bytes under their ids. */
  private final Queue<Long> closed = new ArrayDeque<>();

  void add(LogEvent event) {
    switch (event) {
      case LogEvent.ScopeOpened e -> scopes.put(e.scope(), kept(e.name()));
      case LogEvent.ScopeClosed e -> scopes.remove(e.scope());
      case LogEvent.TensorCreated e -> {
        Owner owner = named(e.scope(), kept(e.name()), false);
        owner.noteNew(kept(e.type()), e.byteSize());
        tensors.put(e.tensor(), owner);
      }
      case LogEvent.TensorClosed e -> {
        closed.add(e.tensor());
        if (closed.size() > MOST_CLOSED_TENSORS) {
          tensors.remove(closed.remove());
        }
      }
      case LogEvent.Allocated e when e.range().tensor() == LogEvent.NONE ->
          of(e).noteNew("buffer", e.range().byteSize());
      case LogEvent.Leased e when e.stream() != LogEvent.NONE -> e.uses().forEach(this::count);
      case LogEvent.Evicted e when e.tier() == Tier.DEVICE -> of(e.range()).evictions++;
      case LogEvent.Transferred e -> count(of(e.range()), e.route(), e.range().byteSize());
      default -> {}
    }
  }

  private void count(LogEvent.Use use) {
    if (use.hit()) {
      of(use.range()).hits++;
    } else {
      of(use.range()).misses++;
    }
  }

  private static void count(Owner owner, LogEvent.Route route, long bytes) {
    switch (route) {
      case UPLOAD -> owner.bytesToDevice += bytes;
      case DOWNLOAD -> owner.bytesFromDevice += bytes;
      case DISK_READ, DISK_WRITE -> owner.diskBytes += bytes;
      case SOURCE_READ -> {}
    }
  }

  Owner of(LogEvent.Range range) {
    Owner owner = tensors.get(range.tensor());
    return owner != null ? owner : named(LogEvent.NONE, UNKNOWN, false);
  }

  Owner of(LogEvent.Allocated block) {
    return block.range().tensor() == LogEvent.NONE
        ? named(block.scope(), "(buffers)", true)
        : of(block.range());
  }

  Collection<Owner> all() {
    return byName.values();
  }

  private Owner named(long scope, String name, boolean isBuffer) {
    Key own = new Key(scopes.getOrDefault(scope, UNKNOWN), name, isBuffer);
    return byName.computeIfAbsent(
        byName.size() < MOST_OWNERS || byName.containsKey(own) ? own : LATE,
        key -> new Owner(key.scope, key.name, key.isBuffer));
  }

  private static String kept(String name) {
    return Words.shortened(name, LONGEST_NAME);
  }
}
