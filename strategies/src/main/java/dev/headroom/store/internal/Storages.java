package dev.headroom.store.internal;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The lives of entries and storages. Each is freed once it is closed and the last lease, copy or
 * worker that uses it has ended. Under the lock.
 */
final class Storages {
  long tensorBytes;
  long usedBytes;
  long peakUsedBytes;
  long duplicatesFound;
  long duplicateBytesSaved;

  /** Storages whose contents are known and unchanged, by what equal ones have in common. */
  final Map<Digest, List<Storage>> byDigest = new HashMap<>();

  private final Monitor monitor;
  private final DeviceTier device;
  private final Pages pages;

  record Digest(long byteSize, long hash, @Nullable Encoding encoding) {
    static Digest of(Storage storage, Fingerprint fingerprint) {
      return new Digest(storage.byteSize, fingerprint.value(), storage.encoding);
    }
  }

  Storages(Monitor monitor, DeviceTier device, Pages pages) {
    this.monitor = monitor;
    this.device = device;
    this.pages = pages;
  }

  void opened(Entry entry) {
    pages.journal.created(entry);
    tensorBytes += entry.storage.byteSize;
    entry.scope.unsettledEntries++;
    join(entry, entry.storage);
  }

  void leasedOnDevice(Entry entry) {
    if (!entry.leasedOnDevice) {
      entry.leasedOnDevice = true;
      usedBytes += entry.storage.byteSize;
      peakUsedBytes = Math.max(peakUsedBytes, usedBytes);
    }
  }

  /** Notes that an entry's last name was closed. */
  void closed(Entry entry) {
    pages.journal.closed(entry);
    tensorBytes -= entry.storage.byteSize;
    usedBytes -= entry.leasedOnDevice ? entry.storage.byteSize : 0;
    Marks marks = entry.storage.marks;
    if (marks.keepResident()) {
      // A copy may keep its bytes for a while yet, but no one needs their address.
      device.setMarks(entry.storage, new Marks(false, marks.priority(), marks.discardable()));
    }
    settle(entry);
  }

  void release(Claim claim) {
    Entry entry = claim.entry();
    entry.remove(claim);
    if (entry.standIns != null && !entry.isClaimed()) {
      for (Entry standIn : entry.standIns) {
        standIn.isNeeded = false;
        settle(standIn);
      }
      entry.standIns = null;
    }
    if (entry.openNames == 0 || entry.twin != null) {
      settle(entry);
    }
  }

  /** Keeps a storage, and the sources of all who share it, alive while a job gives up the lock. */
  void using(Storage storage, Runnable job) {
    storage.workers++;
    try {
      job.run();
    } finally {
      workerDone(storage);
    }
  }

  void workerDone(Storage storage) {
    if (--storage.workers == 0) {
      List<Entry> closing = storage.closing;
      storage.closing = List.of();
      closing.forEach(this::settle);
    }
  }

  /** Does what was waiting for an entry to be idle: sharing its twin's bytes, or freeing it. */
  void settle(Entry entry) {
    if (entry.isClaimed() || entry.settled) {
      return;
    }
    Storage storage = entry.storage;
    Storage twin = entry.twin;
    entry.twin = null;
    if (entry.openNames == 0 && storage.workers == 0) {
      entry.settled = true;
      entry.scope.unsettledEntries--;
      leave(entry);
      if (storage.entries.isEmpty()) {
        free(storage);
      }
      monitor.signal();
    } else if (entry.openNames == 0) {
      storage.closing = storage.closing.isEmpty() ? new ArrayList<>() : storage.closing;
      storage.closing.add(entry);
    } else if (twin != null && canShare(entry, twin)) {
      duplicatesFound++;
      pages.journal.shared(entry, twin);
      move(entry, twin);
    }
  }

  private static boolean canShare(Entry entry, Storage twin) {
    Storage own = entry.storage;
    if (own == twin || own.fingerprint == null || twin.fingerprint == null) {
      return false;
    }
    // A window counts against one scope's device limit, which another scope must not use up.
    TensorScope other = twin.entries.getFirst().scope;
    boolean limitsAllow =
        entry.scope == other
            || Math.min(entry.scope.deviceLimit, other.deviceLimit) == Long.MAX_VALUE;
    return limitsAllow && own.marks.equals(twin.marks) && own.marks.allowSharing();
  }

  /** Gives an entry other bytes. Its open leases, and workers, keep the old ones meanwhile. */
  void move(Entry entry, Storage to) {
    Entry standIn = new Entry(entry.scope, entry.name, true, entry.storage, entry.source);
    standIn.isStandIn = true;
    standIn.subject = entry.subject;
    if (entry.storage.sharers > 1 && to.sharers == 0) {
      pages.journal.shared(entry, null);
    }
    entry.scope.unsettledEntries++;
    join(standIn, entry.storage);
    standIn.isNeeded = entry.isClaimed();
    if (standIn.isNeeded) {
      entry.standIns = Objects.requireNonNullElseGet(entry.standIns, ArrayList::new);
      entry.standIns.add(standIn);
    }
    leave(entry);
    entry.twin = null;
    join(entry, to);
    settle(standIn);
  }

  /** Stops a storage from being offered as a duplicate, because its contents will change. */
  void forgetContents(Storage storage) {
    Fingerprint fingerprint = storage.fingerprint;
    storage.fingerprint = null;
    if (fingerprint != null && fingerprint.searched) {
      byDigest.computeIfPresent(
          Digest.of(storage, fingerprint),
          (_, equal) -> equal.remove(storage) && equal.isEmpty() ? null : equal);
    }
  }

  /** Frees a storage that has no entries. */
  void free(Storage storage) {
    forgetContents(storage);
    storage.windows.all().forEach(device::drop);
    pages.discard(storage, storage.whole());
  }

  private void join(Entry entry, Storage storage) {
    entry.storage = storage;
    storage.entries.add(entry);
    storage.subject = storage.entries.getFirst().subject;
    if (!entry.isStandIn && storage.sharers++ > 0) {
      duplicateBytesSaved += storage.byteSize;
    }
  }

  private void leave(Entry entry) {
    Storage storage = entry.storage;
    storage.entries.remove(entry);
    if (!storage.entries.isEmpty()) {
      storage.subject = storage.entries.getFirst().subject;
    }
    if (!entry.isStandIn && --storage.sharers > 0) {
      duplicateBytesSaved -= storage.byteSize;
    }
  }
}
