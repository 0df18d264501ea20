package dev.headroom;

import static dev.headroom.Workloads.KIB;
import static dev.headroom.Workloads.MIB;
import static dev.headroom.Workloads.runtime;
import static dev.headroom.Workloads.tensor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.LogEvent;
import dev.headroom.telemetry.log.Totals;
import dev.headroom.telemetry.log.Totals.Counter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
@Tag("long")
class RecordedRunTest {
  @TempDir private Path folder;

  private Path log() {
    return folder.resolve("run.log");
  }

  private Headroom.Builder logged(long deviceBytes) {
    return runtime(deviceBytes).spillFolder(folder).eventLog(log());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void totalsOfTheEventsEqualTheStatistics(int seed) {
    Headroom headroom = logged(MIB).hostBudget(new ByteSize(512 * KIB)).open();
    try (headroom) {
      Workloads.compacting(headroom);
      Workloads.prefetching(headroom);
      Workloads.mixed(headroom, seed);
    }
    List<LogEvent> events = Workloads.read(log());
    Totals totals = new Totals();
    events.forEach(totals::add);

    StoreStatistics store = headroom.store().statistics();
    assertThat(totals.get(Counter.BYTES_TO_DEVICE)).isPositive().isEqualTo(store.bytesToDevice());
    assertThat(totals.get(Counter.BYTES_FROM_DEVICE))
        .isPositive()
        .isEqualTo(store.bytesFromDevice());
    assertThat(totals.get(Counter.BYTES_TO_DISK)).isPositive().isEqualTo(store.bytesToDisk());
    assertThat(totals.get(Counter.BYTES_FROM_DISK)).isPositive().isEqualTo(store.bytesFromDisk());
    assertThat(totals.get(Counter.DEVICE_HITS)).isPositive().isEqualTo(store.device().hits());
    assertThat(totals.get(Counter.COMPACTED_BYTES)).isPositive();
    assertThat(totals.get(Counter.DUPLICATES_FOUND)).isPositive();
    assertThat(totals.get(Counter.PREFETCHES_USED)).isPositive();
    assertSound(events);
    assertThat(Workloads.only(LogEvent.Transferred.class, events))
        .extracting(transfer -> transfer.range().tensor())
        .isSubsetOf(
            Workloads.only(LogEvent.TensorCreated.class, events).stream()
                .map(LogEvent.TensorCreated::tensor)
                .toList());
  }

  @Test
  void threadsThatCompeteInTheDebugModeLeaveASoundLog() {
    try (Headroom headroom =
        logged(2 * MIB).hostBudget(new ByteSize(2 * MIB)).debugMemory(true).open()) {
      Stream.of(6, 7, 8)
          .map(
              seed ->
                  CompletableFuture.runAsync(
                      () -> Workloads.mixed(headroom, seed), Thread.ofPlatform()::start))
          .toList()
          .forEach(CompletableFuture::join);
    }
    assertSound(Workloads.read(log()));
  }

  @Test
  void scopeThatMovesGoesOnInTheOtherRuntimesLog() {
    Path second = folder.resolve("second.log");
    try (Headroom from = logged(MIB).open();
        Headroom to = runtime(MIB).eventLog(second).open()) {
      Scope scope = from.newScope("model");
      Tensor x = tensor(scope, "x", KIB);
      from.store().lease(from.device().newStream()).write(x).acquire().close();
      from.moveTo(to, Duration.ofSeconds(30));
      to.store().lease(to.device().newStream()).read(x).acquire().close();
    }
    for (List<LogEvent> events : List.of(Workloads.read(log()), Workloads.read(second))) {
      assertSound(events);
      LogEvent.TensorCreated x = Workloads.only(LogEvent.TensorCreated.class, events).getFirst();
      assertThat(Workloads.only(LogEvent.Allocated.class, events))
          .extracting(block -> List.of(block.scope(), block.range().tensor()))
          .containsExactly(List.of(x.scope(), x.tensor()));
      assertThat(Workloads.only(LogEvent.TensorClosed.class, events))
          .extracting("tensor")
          .containsExactly(x.tensor());
      assertThat(Workloads.only(LogEvent.ScopeClosed.class, events))
          .extracting("scope")
          .containsExactly(x.scope());
    }
  }

  @Test
  void streamsThatCannotTimeThemselvesArePolled() {
    try (MinimalDevice device = new MinimalDevice();
        Headroom headroom = logged(MIB).device(device).open()) {
      Workloads.mixed(headroom, 4);
    }
    List<LogEvent> events = Workloads.read(log());
    assertThat(((LogEvent.Opened) events.getFirst()).timingNanos()).isPositive();
    assertSound(events);
  }

  @Test
  void addressMapFollowsRemappingAndUnifiedMemory() {
    try (Headroom headroom = logged(256 * MIB).open()) {
      Scope scope = headroom.newScope("buffers");
      DeviceStream stream = headroom.device().newStream();
      scope.unifiedBuffer(MIB, stream).close();
      Buffer first = scope.buffer(140 * MIB, stream);
      scope.buffer(4 * MIB, stream);
      first.close();
      scope.buffer(150 * MIB, stream).close();
      headroom.pool().setBudget(new ByteSize(8 * MIB));
    }
    List<LogEvent> events = Workloads.read(log());
    assertSound(events);
    assertThat(Workloads.only(LogEvent.BudgetSet.class, events))
        .filteredOn(budget -> budget.tier() == Tier.DEVICE)
        .extracting(LogEvent.BudgetSet::bytes)
        .containsExactly(256 * MIB, 8 * MIB);
  }

  @Test
  void workIsTimedWhenItRunsAndNotWhenItIsEnqueued() {
    try (Headroom headroom = logged(MIB).open()) {
      Tensor x = tensor(headroom.newScope("s"), "x", KIB);
      DeviceStream writer = headroom.device().newStream();
      DeviceStream reader = headroom.device().newStream();
      CompletableFuture<Boolean> gate = new CompletableFuture<>();
      CompletableFuture<Boolean> started = new CompletableFuture<>();
      try (Lease lease = headroom.store().lease(writer).write(x).acquire()) {
        var _ = lease.memory(x);
        Host.launch(writer, () -> started.complete(true));
        Host.launch(writer, gate::join);
      }
      started.join();
      try (var _ = headroom.store().lease(reader).read(x).acquire()) {
        Host.launch(reader, () -> headroom.diagnostics().mark("reading"));
      }
      headroom.diagnostics().mark("all enqueued");
      gate.complete(true);
    }
    List<LogEvent> events = Workloads.read(log());
    List<LogEvent.Marked> marks = Workloads.only(LogEvent.Marked.class, events);
    List<LogEvent.Ran> ran = Workloads.only(LogEvent.Ran.class, events);
    assertThat(
            List.of(
                ran.get(0).start(),
                ran.get(1).ready(),
                marks.get(0).time(),
                ran.get(0).end(),
                ran.get(1).start(),
                marks.get(1).time(),
                ran.get(1).end()))
        .isSorted();
  }

  @Test
  void everythingThatSteersEvictionIsLogged() {
    try (Headroom headroom = logged(MIB).eviction("lru").open()) {
      Store store = headroom.store();
      Scope scope = headroom.newScope("s");
      Tensor x = tensor(scope, "x", KIB);
      DeviceStream stream = headroom.device().newStream();
      store.setPriority(x, -2);
      scope.setDeviceLimit(new ByteSize(MIB));
      store.declareOrder(stream, List.of(store.lease(stream).read(x.range(256, 512))));
      store.group(List.of(x));
      store.prefetch(List.of(x));
      store.writeBack(List.of(x));
      store.evictAll();
      assertThatThrownBy(() -> scope.buffer(2 * MIB, stream))
          .isInstanceOf(OutOfBudgetException.class);
    }
    List<LogEvent> events = Workloads.read(log());
    long id = Workloads.only(LogEvent.TensorCreated.class, events).getFirst().tensor();
    assertThat(((LogEvent.Opened) events.getFirst()).eviction()).isEqualTo("lru");
    assertThat(Workloads.only(LogEvent.TensorMarked.class, events))
        .extracting("priority")
        .containsExactly(-2);
    assertThat(Workloads.only(LogEvent.ScopeLimited.class, events))
        .extracting("deviceBytes")
        .containsExactly(MIB);
    assertThat(Workloads.only(LogEvent.Declared.class, events).getFirst().uses())
        .containsExactly(
            new LogEvent.Use(new LogEvent.Range(id, 256, 512), LogEvent.Access.READ, false));
    assertThat(Workloads.only(LogEvent.Requested.class, events))
        .extracting(request -> request.call().name())
        .containsExactly("GROUP", "PREFETCH", "WRITE_BACK", "EVICT_ALL");
    assertThat(Workloads.only(LogEvent.Noticed.class, events))
        .extracting("trouble")
        .containsExactly(LogEvent.Trouble.OUT_OF_BUDGET);
    assertThat(Workloads.only(LogEvent.TensorClosed.class, events)).hasSize(1);
    assertThat(Workloads.only(LogEvent.ScopeClosed.class, events)).hasSize(1);
  }

  @Test
  void eachRuntimeOfAGroupHasALogOfItsOwn() {
    logged(MIB).backend(Host.backend().withOptions(Map.of("devices", "2"))).openGroup(2).close();
    assertThat(Workloads.read(log())).isNotEmpty();
    assertThat(Workloads.read(folder.resolve("run.log.1"))).isNotEmpty();
  }

  @Test
  void noThreadOfTheDiagnosticsOutlivesClosingOrAFailedOpening() {
    Set<Thread> before = Thread.getAllStackTraces().keySet();
    try (MinimalDevice device = new MinimalDevice();
        Headroom headroom = logged(MIB).device(device).open()) {
      Workloads.mixed(headroom, 5);
      assertThat(threadsBeside(before))
          .contains("headroom-log", "headroom-clock", "headroom-leaks");
    }
    assertThatThrownBy(logged(MIB).hostBudget(new ByteSize(1))::open)
        .isInstanceOf(OutOfBudgetException.class);
    assertThatThrownBy(runtime(MIB).eventLog(folder)::open).isInstanceOf(DataException.class);
    assertThat(threadsBeside(before))
        .doesNotContain("headroom-log", "headroom-clock", "headroom-leaks");
  }

  private static List<String> threadsBeside(Set<Thread> known) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !known.contains(thread))
        .map(Thread::getName)
        .toList();
  }

  private static void assertSound(List<LogEvent> events) {
    Totals totals = new Totals();
    events.forEach(totals::add);
    assertThat(totals.asMap()).isEqualTo(((LogEvent.Closed) events.getLast()).counters());
    assertAddressMapIsSound(events);
    assertAllWorkIsTimed(events);
  }

  private static void assertAllWorkIsTimed(List<LogEvent> events) {
    Set<Long> untimed = new HashSet<>();
    for (LogEvent event : events) {
      switch (event) {
        case LogEvent.Leased e when e.stream() != LogEvent.NONE -> untimed.add(e.lease());
        case LogEvent.Transferred e -> untimed.add(e.transfer());
        case LogEvent.Ran e -> {
          assertThat(untimed.remove(e.work())).isTrue();
          assertThat(List.of(e.ready(), e.start(), e.end())).isSorted();
        }
        default -> {}
      }
    }
    assertThat(untimed).isEmpty();
  }

  /** Blocks never overlap, lie in fetched memory, add up to what is used, and all goes back. */
  private static void assertAddressMapIsSound(List<LogEvent> events) {
    NavigableMap<Long, Long> blocks = new TreeMap<>();
    NavigableMap<Long, Long> fetched = new TreeMap<>();
    for (LogEvent event : events) {
      switch (event) {
        case LogEvent.Fetched e -> assertThat(fetched.put(e.offset(), e.byteSize())).isNull();
        case LogEvent.Returned e -> {
          Map<Long, Long> gone = fetched.subMap(e.offset(), e.offset() + e.byteSize());
          assertThat(sum(gone)).isEqualTo(e.byteSize());
          assertThat(blocks.subMap(e.offset(), e.offset() + e.byteSize())).isEmpty();
          gone.clear();
        }
        case LogEvent.Allocated e -> place(blocks, fetched, e.offset(), e.blockBytes());
        case LogEvent.Freed e -> assertThat(blocks.remove(e.offset())).isEqualTo(e.blockBytes());
        case LogEvent.Moved e -> {
          assertThat(blocks.remove(e.from())).isEqualTo(e.blockBytes());
          place(blocks, fetched, e.to(), e.blockBytes());
        }
        case LogEvent.Used e when e.tier() == Tier.DEVICE ->
            assertThat(e.bytes()).isEqualTo(sum(blocks));
        default -> {}
      }
    }
    assertThat(blocks).isEmpty();
    assertThat(fetched).isEmpty();
  }

  private static void place(
      NavigableMap<Long, Long> blocks, NavigableMap<Long, Long> fetched, long offset, long size) {
    Map.Entry<Long, Long> below = blocks.lowerEntry(offset + size);
    assertThat(below == null || below.getKey() + below.getValue() <= offset).isTrue();
    long first = fetched.floorKey(offset);
    assertThat(first + sum(fetched.subMap(first, offset + size)))
        .isGreaterThanOrEqualTo(offset + size);
    blocks.put(offset, size);
  }

  private static long sum(Map<Long, Long> sizes) {
    return sizes.values().stream().mapToLong(Long::longValue).sum();
  }
}
