package dev.headroom.report;

import static dev.headroom.report.Logs.SCOPE;
import static dev.headroom.report.Logs.STREAM;
import static dev.headroom.report.Logs.TENSOR_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.Store;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import dev.headroom.telemetry.log.LogEvent.Access;
import dev.headroom.telemetry.log.LogEvent.Range;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Random;
import java.util.SequencedSet;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Misses that no order foretells, and the least that a run could have uploaded. */
class ForesightTest {
  private static final long MILLI = 1_000_000;
  private static final int BUDGET = 1 << 20;

  /** How many tensors the budget holds. */
  private static final int ROOM = BUDGET / TENSOR_BYTES;

  /** Tensors from this number on are written by their first lease. */
  private static final int FIRST_RESULT = 1000;

  @TempDir Path folder;

  static Stream<Named<List<List<Integer>>>> ordersByChance() {
    return Stream.of(
        Named.of("4 of 64 experts", experts(64, 4, false)),
        Named.of("the same, one by one", experts(64, 4, true)),
        Named.of("2 of 16 experts", experts(16, 2, false)),
        Named.of("random", singly(new Random(1).ints(4000, 0, 200))));
  }

  static Stream<Named<List<List<Integer>>>> fixedOrders() {
    List<Integer> shuffled = new Random(1).ints(300, 0, 150).boxed().toList();
    return Stream.of(
        Named.of("a sweep", sweep(100, 20)),
        Named.of("activations with new names in each step", training()),
        Named.of("two passes", sweep(100, 2)),
        Named.of(
            "there and back",
            singly(IntStream.range(0, 4000).map(i -> Math.min(i % 400, 399 - i % 400)))),
        Named.of(
            "a scratch tensor in between",
            singly(IntStream.range(0, 4000).map(i -> i % 2 == 0 ? 500 : i % 200))),
        Named.of(
            "an irregular step, repeated",
            singly(IntStream.range(0, 3000).map(i -> shuffled.get(i % 300)))),
        Named.of(
            "models that take turns",
            singly(IntStream.range(0, 4000).map(i -> i % 60 + i / 180 % 2 * 60))),
        Named.of(
            "a tiled product",
            IntStream.range(0, 16 * 16 * 16)
                .mapToObj(
                    i ->
                        List.of(
                            i / 256 * 16 + i % 16, 256 + i % 16 * 16 + i / 16 % 16, 512 + i / 16))
                .toList()));
  }

  @ParameterizedTest
  @MethodSource("ordersByChance")
  void anOrderThatDependsOnDataIsBlamed(List<List<Integer>> leases) {
    Report report = underLru(leases, _ -> {});

    assertThat(report.unforeseeableStallShare()).isGreaterThan(0.5);
    assertThat(report.headline()).startsWith("Misses that no order could have foreseen");
    assertThat(report.explanation())
        .anySatisfy(text -> assertThat(text).contains("prefetch", "priority", "budget"));
  }

  @ParameterizedTest
  @MethodSource("fixedOrders")
  void aFixedOrderIsNot(List<List<Integer>> leases) {
    Report report = underLru(leases, _ -> {});

    assertThat(report.unforeseeableStallShare()).isLessThan(0.1);
    assertThat(report.headline()).startsWith("Transfers limited");
    assertThat(report.explanation()).noneMatch(text -> text.contains("prefetch"));
  }

  @Test
  void aDeclaredOrderIsForeseen() {
    Report report =
        underLru(
            experts(64, 4, false),
            log -> log.write(new LogEvent.Declared(0, STREAM, 0, 1, List.of())));

    assertThat(report.unforeseeableStallShare()).isZero();
  }

  @Test
  void theTextAndThePageShowTheUploadsBesideTheLeast() throws IOException {
    Report report = underLru(sweep(2 * ROOM, 2), _ -> {});
    report.writePage(folder.resolve("page"));

    // The second pass finds a full budget of what the first left.
    UploadBound bound = report.uploadBound().orElseThrow();
    assertThat(bound.bytesToDevice()).isEqualTo(4 * BUDGET);
    assertThat(bound.leastBytesToDevice()).isEqualTo(3 * BUDGET);
    assertThat(bound.coveredShare()).isEqualTo(1);
    assertThat(report.explanation())
        .anySatisfy(text -> assertThat(text).contains("uploaded 4 MiB", "3 MiB"));
    JsonObject page = Logs.dataOf(folder.resolve("page"));
    assertThat(page.get("leastToDevice").getAsLong()).isEqualTo(3 * BUDGET);
  }

  @Test
  void buffersLeaveLessRoom() {
    Range buffer = new Range(LogEvent.NONE, 0, BUDGET / 2);
    Report report =
        underLru(
            sweep(2 * ROOM, 2),
            log -> log.write(new LogEvent.Allocated(0, 0, BUDGET / 2, STREAM, SCOPE, buffer)));

    assertThat(report.uploadBound().orElseThrow().leastBytesToDevice()).isEqualTo(7 * BUDGET / 2);
  }

  @Test
  @Tag("long")
  void aLongLogIsBoundedOverItsStart() {
    Report report = underLru(sweep(2 * ROOM, 3000), _ -> {});

    UploadBound bound = report.uploadBound().orElseThrow();
    assertThat(bound.coveredShare()).isStrictlyBetween(0.5, 1.0);
    assertThat((double) bound.leastBytesToDevice() / (double) bound.bytesToDevice())
        .isBetween(0.5, 0.51);
    assertThat(report.explanation()).anyMatch(text -> text.startsWith("In its first"));
  }

  @Test
  void zerosAreFreeOverlapsCountOnceAndWhatTheHostWritesCountsAgain() {
    Path log = folder.resolve("log");
    StoreStatistics measured =
        Logs.run(
            log,
            64 * BUDGET,
            headroom -> {
              Store store = headroom.store();
              Scope scope = headroom.newScope("model");
              DeviceStream stream = headroom.device().newStream();
              Tensor zeros = scope.tensor("zeros", ElementType.UINT8, Shape.of(BUDGET));
              Tensor input = scope.tensor("input", ElementType.UINT8, Shape.of(BUDGET));
              for (byte round = 1; round <= 2; round++) {
                try (var lease = store.leaseOnHost().write(input).acquire()) {
                  lease.segment(input).fill(round);
                }
                store.lease(stream).read(zeros, input.range(0, 8192)).acquire().close();
                store.lease(stream).read(input.range(4096, 8192)).acquire().close();
              }
            });

    UploadBound bound = Report.of(log).uploadBound().orElseThrow();
    assertThat(bound.bytesToDevice()).isEqualTo(measured.bytesToDevice());
    assertThat(bound.leastBytesToDevice()).isEqualTo(2 * 12_288);
  }

  @Test
  void aLogWithoutLeasesHasNoBound() {
    Report report = underLru(List.of(), _ -> {});

    assertThat(report.uploadBound()).isEmpty();
    assertThat(report.unforeseeableStallShare()).isZero();
  }

  private static List<List<Integer>> singly(IntStream tensors) {
    return tensors.mapToObj(List::of).toList();
  }

  private static List<List<Integer>> sweep(int tensors, int passes) {
    return singly(IntStream.range(0, tensors * passes).map(i -> i % tensors));
  }

  private static List<List<Integer>> training() {
    List<List<Integer>> leases = new ArrayList<>();
    for (int i = 0; i < 4000; i++) {
      int layer = Math.min(i % 200, 199 - i % 200);
      leases.add(List.of(layer, FIRST_RESULT + i / 200 * 100 + layer));
    }
    return leases;
  }

  /** A hundred tokens through eight layers, each with dense weights and some of its experts. */
  private static List<List<Integer>> experts(int count, int chosen, boolean oneByOne) {
    Random random = new Random(1);
    List<List<Integer>> leases = new ArrayList<>();
    for (int i = 0; i < 800; i++) {
      int dense = i % 8 * (count + 1);
      leases.add(List.of(dense));
      IntStream picks = random.ints(dense + 1, dense + 1 + count).distinct().limit(chosen);
      leases.addAll(oneByOne ? singly(picks) : List.of(picks.boxed().toList()));
    }
    return leases;
  }

  /** Logs the reading of numbered tensors, in which each miss stalls the stream. */
  private Report underLru(List<List<Integer>> leases, Consumer<EventLogWriter> first) {
    Path file = Logs.write(folder.resolve("log"), first.andThen(log -> play(leases, log)));
    return Report.builder(file).predictFor(List.of()).read();
  }

  private static void play(List<List<Integer>> leases, EventLogWriter log) {
    Set<Range> made = new HashSet<>();
    SequencedSet<Range> resident = new LinkedHashSet<>();
    long id = 10_000;
    long end = 0;
    for (List<Integer> tensors : leases) {
      long ready = end;
      long start = ready;
      List<LogEvent.Use> uses = new ArrayList<>();
      for (int tensor : tensors) {
        Range range = new Range(10 + tensor, 0, TENSOR_BYTES);
        boolean isNew = made.add(range);
        Access access = isNew && tensor >= FIRST_RESULT ? Access.WRITE : Access.READ;
        if (isNew) {
          log.write(
              new LogEvent.TensorCreated(
                  ready, range.tensor(), SCOPE, "t" + tensor, "", TENSOR_BYTES, true, "none"));
        }
        uses.add(new LogEvent.Use(range, access, resident.contains(range)));
        if (!uses.getLast().hit() && access == Access.READ) {
          log.write(new LogEvent.Transferred(ready, id++, LogEvent.Route.UPLOAD, range));
          start += 10 * MILLI;
        }
        resident.addLast(range);
        if (resident.size() > ROOM) {
          log.write(new LogEvent.Evicted(ready, Tier.DEVICE, resident.removeFirst()));
        }
      }
      end = start + MILLI;
      log.write(new LogEvent.Leased(ready, id, STREAM, uses));
      log.write(new LogEvent.Released(ready, id));
      log.write(new LogEvent.Ran(end, id++, STREAM, ready, start, end));
    }
  }
}
