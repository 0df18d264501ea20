package dev.headroom.it.simulation;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.pool.Placement;
import dev.headroom.store.Deduplication;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.TierStatistics;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.log.EventLogReader;
import dev.headroom.telemetry.log.LogEvent;
import dev.headroom.telemetry.log.Totals;
import java.io.ByteArrayInputStream;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

/** One device with its runtime, and the tensors that all threads share there. */
final class Node {
  static final int SLOTS = 12;
  private static final int KIB = 1024;
  private static final long NO_LIMIT = 1L << 30;
  private static final long SETTLING_NANOS = 5_000_000_000L;
  static final List<EvictionPolicy> POLICIES =
      ServiceLoader.load(EvictionPolicy.class).stream()
          .map(ServiceLoader.Provider::get)
          .filter(policy -> Set.of("lfu", "lru", "schedule").contains(policy.name()))
          .sorted(Comparator.comparing(EvictionPolicy::name))
          .toList();

  final SimulatedDevice device;
  final Headroom runtime;
  final Store store;
  final AtomicReferenceArray<TensorModel> slots = new AtomicReferenceArray<>(SLOTS);
  final boolean deduplicates;

  /** Whether the host and the disk can hold all tensors several times over. */
  final boolean hasRoomBelow;

  private final Verdict verdict;
  private final SimulatedFile spillFile;
  private final Faults faults;

  /** Null without an event log. */
  private final SimulatedFile log;

  private final AtomicBoolean resizing = new AtomicBoolean();
  private final long diskBudget;
  private final long stagingBytes;
  private final String settings;

  Node(Program program, int index, SimulatedDevice.Peers peers, SplittableRandom random) {
    verdict = program.verdict;
    faults = program.faults;
    boolean splits = random.nextInt(4) > 0;
    long alignment = pick(random, 16, 256, 512);
    device =
        new SimulatedDevice(
            program.machine,
            index,
            new SimulatedDevice.Traits(
                splits,
                alignment,
                pick(random, 1, 512, 4096),
                pick(random, 64 * KIB, 1L << 30, 1L << 30),
                splits ? pick(random, 0, 0, 512) : 0,
                pick(random, 60 * KIB, 1L << 30, 1L << 30, 1L << 30),
                pick(random, 0, 0, 16),
                peers));
    // A pass is planned only if it does not fit.
    device.deviceBudget =
        program.repeats ? pick(random, 32 * KIB, 40_001, 48 * KIB, 64 * KIB) : deviceBudget(random);
    device.hostBudget = pick(random, 64 * KIB, 96 * KIB, 160 * KIB, 1024 * KIB);
    diskBudget = pick(random, 0, 48 * KIB, 4096 * KIB, 4096 * KIB, 4096 * KIB);
    hasRoomBelow = Math.max(device.hostBudget, diskBudget) >= 1024 * KIB;
    spillFile = new SimulatedFile(program.machine, new byte[0], true, diskBudget);
    Deduplication deduplication = List.of(Deduplication.values()).get(random.nextInt(3));
    deduplicates = deduplication != Deduplication.OFF;
    Placement placement = Placement.all().get(random.nextInt(Placement.all().size()));
    EvictionPolicy policy =
        program.repeats ? POLICIES.getLast() : POLICIES.get(random.nextInt(POLICIES.size()));
    boolean debugs = random.nextInt(16) == 0;
    program.machine.allowsUnpinned |= debugs;
    log =
        random.nextInt(8) == 0
            ? new SimulatedFile(program.machine, new byte[0], false, Integer.MAX_VALUE)
            : null;
    long pinnable = pick(random, 0, 24 * KIB, NO_LIMIT, NO_LIMIT, NO_LIMIT);
    settings =
        "%s, budgets %d, %d and %d, deduplication %s, %s placement, %s eviction, debug mode %s, event log %s, %d bytes to pin beside staging"
            .formatted(
                device.traits,
                device.deviceBudget,
                device.hostBudget,
                diskBudget,
                deduplication,
                placement.name(),
                policy.name(),
                debugs,
                log != null,
                pinnable);
    Headroom.Builder builder =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(device.deviceBudget))
            .hostBudget(new ByteSize(device.hostBudget))
            .diskBudget(new ByteSize(diskBudget))
            .spillFolder(new OneFileSystem(spillFile, program.faults).path)
            .placement(program.plugins.unreliable(placement))
            .eviction(program.plugins.unreliable(policy))
            .codecLookup(program.plugins::codec)
            .deduplication(deduplication)
            .allocationStacks(AllocationStacks.NONE)
            .debugMemory(debugs);
    if (log != null) {
      builder.eventLog(new OneFileSystem(log, faults).path);
    }
    runtime = builder.open();
    store = runtime.store();
    stagingBytes = device.held().pinnedBytes();
    device.pinnableBytes = stagingBytes + pinnable;
  }

  static long pick(SplittableRandom random, long... values) {
    return values[random.nextInt(values.length)];
  }

  static long deviceBudget(SplittableRandom random) {
    return pick(random, 32 * KIB, 48 * KIB, 64 * KIB, 70_001, 96 * KIB, 256 * KIB);
  }

  /** Changes the device budget, unless another thread is doing so. */
  void resize(Actor actor, long bytes) {
    if (resizing.compareAndSet(false, true)) {
      actor.operate(bytes);
      long inForce = device.deviceBudget;
      device.deviceBudget = Math.max(inForce, bytes);
      try {
        runtime.pool().setBudget(new ByteSize(bytes));
        inForce = bytes;
      } finally {
        device.deviceBudget = inForce;
        verdict.requireAtMost(device.held().deviceBytes(), inForce, "Memory after a new budget");
        resizing.set(false);
      }
    }
  }

  List<TensorModel> tensors() {
    List<TensorModel> open = new ArrayList<>(SLOTS);
    for (int slot = 0; slot < SLOTS; slot++) {
      TensorModel model = slots.get(slot);
      if (model != null) {
        open.add(model);
      }
    }
    return open;
  }

  /**
   * Compares the runtime's ledgers with what the device and the disk really hold.
   *
   * @param alone whether no other thread makes or closes tensors
   */
  void checkLedgers(boolean alone) {
    int fileLength = spillFile.length();
    StoreStatistics books = settledBooks();
    verdict.requireAtMost(fileLength, books.disk().reservedBytes(), "The spill file's length");
    verdict.requireAtMost(books.disk().reservedBytes(), diskBudget, "The disk ledger");
    for (TierStatistics tier : List.of(books.device(), books.host(), books.disk())) {
      verdict.requireAtMost(tier.storedBytes(), tier.reservedBytes(), "What a tier stores");
    }
    if (alone) {
      long sum = 0;
      for (TensorModel model : tensors()) {
        sum += model.length();
      }
      verdict.requireEqual(books.tensorBytes(), sum, "The sum of the tensors");
    }
  }

  /** A worker charges a ledger just before it allocates, so a difference has a moment to go. */
  private StoreStatistics settledBooks() {
    for (long start = System.nanoTime(); ; LockSupport.parkNanos(10_000)) {
      SimulatedDevice.Held held = device.held();
      StoreStatistics books = store.statistics();
      // Where pinning has failed, the host tier has ordinary memory too.
      boolean isAllPinned =
          faults.hits(Faults.Site.PIN_REFUSED) + faults.hits(Faults.Site.PIN) == 0
              && device.pinnableBytes >= device.hostBudget
              && !device.machine.isLost();
      long pinned =
          isAllPinned
              ? books.host().reservedBytes()
              : Math.min(books.host().reservedBytes(), held.pinnedBytes());
      if (!held.equals(device.held())
          || (books.device().reservedBytes() == held.deviceBytes()
              && pinned == held.pinnedBytes())) {
        verdict.requireAtMost(books.host().reservedBytes(), device.hostBudget, "The host ledger");
        return books;
      }
      if (System.nanoTime() - start > SETTLING_NANOS) {
        verdict.requireEqual(
            books.device().reservedBytes(), held.deviceBytes(), "The device ledger");
        verdict.requireEqual(pinned, held.pinnedBytes(), "The host ledger");
        return books;
      }
    }
  }

  /** Shows that everything comes back once all scopes are closed. */
  void checkEmpty() {
    store.closeAllTensors();
    runtime.pool().clear();
    checkLedgers(true);
    checkStoresNothing();
    verdict.requireEqual(runtime.pool().statistics().liveBytes(), 0, "What is live in the end");
    verdict.requireEqual(device.held().deviceBytes(), 0, "Device memory in the end");
    verdict.requireEqual(device.held().pinnedBytes(), stagingBytes, "Pinned memory in the end");
  }

  /** A worker may still be writing a page that no one needs any more. */
  void checkStoresNothing() {
    StoreStatistics books = store.statistics();
    for (long start = System.nanoTime();
        books.host().storedBytes() + books.disk().storedBytes() > 0
            && System.nanoTime() - start < SETTLING_NANOS;
        books = store.statistics()) {
      LockSupport.parkNanos(100_000);
    }
    for (TierStatistics tier : List.of(books.device(), books.host(), books.disk())) {
      verdict.requireEqual(tier.storedBytes() + tier.count(), 0, "What an empty tier stores");
    }
    verdict.requireEqual(books.duplicateBytesSaved(), 0, "What no duplicates save");
  }

  void checkClosed() {
    device.close();
    verdict.require(!spillFile.isOpen(), "The spill file is left open");
    if (log != null) {
      verdict.require(!log.isOpen(), "The event log is left open");
      checkLog();
    }
  }

  /** Unless a write to it failed, the log is whole, and adds up to the runtime's own counters. */
  private void checkLog() {
    if (faults.hits(Faults.Site.FILE_WRITE) + faults.hits(Faults.Site.DISK_FULL) > 0) {
      return;
    }
    Totals totals = new Totals();
    LogEvent last = null;
    byte[] bytes = log.contents().toArray(ValueLayout.JAVA_BYTE);
    try (EventLogReader reader = EventLogReader.open(new ByteArrayInputStream(bytes), "the log")) {
      for (LogEvent event = reader.next(); event != null; event = reader.next()) {
        totals.add(event);
        last = event;
      }
    }
    if (last instanceof LogEvent.Closed closed) {
      totals
          .asMap()
          .forEach(
              (key, sum) ->
                  verdict.requireEqual(sum, closed.counters().get(key), "The log's " + key));
    } else {
      verdict.fail("The event log ends with " + last, null);
    }
  }

  @Override
  public String toString() {
    return settings;
  }
}
