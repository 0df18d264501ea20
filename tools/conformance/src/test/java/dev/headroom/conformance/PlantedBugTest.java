package dev.headroom.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.api.Backend;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.StridedCopy.Side;
import dev.headroom.backend.host.Host;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("long")
class PlantedBugTest {
  private static final Backend HOST = Host.backend().withOptions(Map.of("devices", "2"));
  private static final Planted.Bug DOES_NOTHING = _ -> null;

  /** The two ways in which real backends are asynchronous. */
  enum Streams {
    THREADED,
    DEFERRED;

    Backend backend() {
      return this == THREADED ? HOST : new TinyBackend(true);
    }

    void launch(DeviceStream stream, Runnable kernel) {
      if (this == THREADED) {
        Host.launch(stream, kernel);
      } else {
        TinyBackend.launch(stream, kernel);
      }
    }
  }

  private static Check check(String name) {
    return Conformance.checks(Level.FULL).stream()
        .filter(check -> check.name().equals(name))
        .findFirst()
        .orElseThrow();
  }

  private static void assertCaught(
      Backend sound, String method, Planted.Bug bug, String check, String detail) {
    Result result = check(check).run(Planted.in(sound, method, bug), 0);
    assumeTrue(result.status() != Result.Status.SKIPPED, result.detail());
    assertThat(result.status()).as(check).isEqualTo(Result.Status.FAILED);
    assertThat(result.detail()).contains(detail);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void smallestBackendPassesAndSkipsOnlyWhatIsOptional(boolean defers) {
    List<Result> results = Conformance.run(new TinyBackend(defers), 0, Level.QUICK);
    assertThat(results)
        .filteredOn(result -> result.status() != Result.Status.PASSED)
        .allMatch(result -> result.status() == Result.Status.SKIPPED)
        .extracting(Result::detail)
        .hasSameElementsAs(
            List.of(
                "the device does not tell its free memory",
                "the device is no GPU that tells its free memory",
                "the device cannot sub-allocate",
                "the device cannot reach device 1",
                "the device has no virtual memory",
                "the device has no unified memory"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"direct", "staged"})
  void copyBetweenDevicesOnStreamsThatDoNotWait(String route) {
    assertCaught(
        HOST,
        "DeviceStream.waitFor",
        DOES_NOTHING,
        route + " copy: it follows the source's stream",
        "a copy behind a late write");
  }

  @ParameterizedTest
  @EnumSource(Streams.class)
  void waitForAnEndThatDoesNotWait(Streams streams) {
    for (String check : List.of("orders two streams", "outlives it")) {
      assertCaught(
          streams.backend(),
          "DeviceStream.waitForEnd",
          DOES_NOTHING,
          "event: a wait for its end " + check,
          "a read");
    }
  }

  @Test
  void streamThatCountsAsFailedOnceItIsClosed() {
    assertCaught(
        HOST,
        "DeviceStream.hasFailed",
        call -> ((DeviceStream) call.target()).isClosed(),
        "stream: sound work never counts as failed",
        "a closed stream");
  }

  @Test
  void unifiedMemoryThatGivesTheHostACopy() {
    assertCaught(
        HOST,
        "UnifiedMemory.hostSegment",
        call -> {
          MemorySegment real = (MemorySegment) call.proceed();
          return Arena.ofAuto().allocate(real.byteSize()).copyFrom(real);
        },
        "unified: the host and the device see the same bytes",
        "different addresses");
  }

  @Test
  void hostSegmentThatIsACopy() {
    assertCaught(
        HOST,
        "DeviceMemory.hostSegment",
        call -> {
          MemorySegment real = (MemorySegment) call.proceed();
          return Arena.ofAuto().allocate(real.byteSize()).copyFrom(real);
        },
        "host access: works exactly if the capabilities say so",
        "what the host wrote in place");
  }

  @Test
  void hostSegmentThatIsNotDeclared() {
    assertCaught(
        new TinyBackend(false),
        "DeviceMemory.hostSegment",
        _ -> MemorySegment.NULL,
        "host access: works exactly if the capabilities say so",
        "not host-addressable");
  }

  @Test
  void wrongFillOffsetFailsTheFillCheckAndNotItsNeighbours() {
    Backend wrong =
        Planted.in(
            new TinyBackend(false), "Transfer.fill", call -> call.proceedWith(2, at -> at & -4));
    List<Check> transfers =
        Conformance.checks(Level.QUICK).stream()
            .filter(check -> check.name().startsWith("transfer:"))
            .toList();
    assertThat(Conformance.run(wrong, 0, transfers))
        .filteredOn(result -> result.status() != Result.Status.PASSED)
        .extracting(Result::name)
        .containsExactly("transfer: fills any range");
  }

  @ParameterizedTest
  @EnumSource
  void waitThatDoesNothing(Streams streams) {
    assertCaught(
        streams.backend(),
        "DeviceStream.waitFor",
        DOES_NOTHING,
        "event: a wait orders two streams",
        "a read that waited for a write");
  }

  @ParameterizedTest
  @EnumSource
  void waitThatReadsTheEventLate(Streams streams) {
    Planted.Bug late =
        call -> {
          DeviceEvent event = (DeviceEvent) call.arguments().getFirst();
          streams.launch((DeviceStream) call.target(), event::synchronize);
          return null;
        };
    assertCaught(
        streams.backend(),
        "DeviceStream.waitFor",
        late,
        "event: a wait ignores a later recording",
        "recorded again");
  }

  @ParameterizedTest
  @EnumSource
  void eventThatIsAlwaysDone(Streams streams) {
    assertCaught(
        streams.backend(),
        "DeviceEvent.isDone",
        _ -> true,
        "event: is done only when its work is",
        "whose event is done");
  }

  @ParameterizedTest
  @EnumSource
  void synchronizeThatYieldsToAnInterrupt(Streams streams) {
    assertCaught(
        streams.backend(),
        "DeviceStream.synchronize",
        call -> Thread.currentThread().isInterrupted() ? null : call.proceed(),
        "stream: an interrupt does not end a wait",
        "interrupted wait");
  }

  @ParameterizedTest
  @EnumSource
  void closeThatDoesNotWait(Streams streams) {
    assertCaught(
        streams.backend(),
        "DeviceStream.close",
        DOES_NOTHING,
        "stream: closing waits for its work",
        "after its stream was closed");
  }

  @ParameterizedTest
  @EnumSource
  void uploadThatJumpsTheQueue(Streams streams) {
    Planted.Bug jumps =
        call -> {
          try (DeviceStream side =
              ((DeviceStream) call.arguments().getFirst()).device().newStream()) {
            call.arguments().set(0, side);
            return call.proceed();
          }
        };
    assertCaught(
        streams.backend(),
        "Transfer.upload",
        jumps,
        "stream: work runs in order",
        "after mixed work");
  }

  @Test
  void waitThatIgnoresPeers() {
    assertCaught(
        HOST,
        "DeviceStream.waitFor",
        DOES_NOTHING,
        "peer: a wait orders two devices",
        "a peer's write");
  }

  @Test
  void offsetThatIsIgnored() {
    assertCaught(
        HOST,
        "Transfer.upload",
        call -> call.proceedWith(3, _ -> 0),
        "transfer: uploads any range",
        "offset=1,");
    assertCaught(
        HOST,
        "Transfer.download",
        call -> call.proceedWith(2, _ -> 0),
        "transfer: downloads any range",
        "offset=1,");
    assertCaught(
        HOST,
        "Transfer.copy",
        call -> call.proceedWith(2, _ -> 0),
        "transfer: copies any range",
        "after a copy");
    assertCaught(
        HOST,
        "DeviceMemory.slice",
        call -> call.proceedWith(0, _ -> 0),
        "slice: is a view of its part",
        "a slice");
    assertCaught(
        HOST,
        "Checkpointer.capture",
        call -> call.proceedWith(2, _ -> 0),
        "checkpointer: captures into pieces",
        "the piece captured");
  }

  // Cheap despite the size, since the host backend takes only the pages that are touched.
  @Test
  void sizeOrOffsetCutToInt() {
    assertCaught(
        HOST,
        "Transfer.fill",
        call -> call.proceedWith(3, size -> (int) size),
        "large: a fill past 4 GiB",
        "a whole fill");
    assertCaught(
        HOST,
        "Transfer.copy",
        call -> call.proceedWith(2, offset -> (int) offset),
        "large: offsets past 4 GiB",
        "a copy from the end");
  }

  private static Planted.Bug withLayout(UnaryOperator<StridedCopy> change) {
    return call -> {
      call.arguments().set(3, change.apply((StridedCopy) call.arguments().get(3)));
      return call.proceed();
    };
  }

  @ParameterizedTest
  @CsvSource({"upload, uploads", "download, downloads", "copy, copies"})
  void stridedCopyOfTheWrongBytes(String method, String verb) {
    UnaryOperator<StridedCopy> onePlane =
        all -> new StridedCopy(all.rowBytes(), all.rows(), 1, all.source(), all.target());
    // The rows are right, and the gaps of the target are not.
    UnaryOperator<StridedCopy> intoTheGaps =
        all ->
            new StridedCopy(
                Math.min(all.source().rowPitch(), all.target().rowPitch()),
                all.rows(),
                all.planes(),
                all.source(),
                all.target());
    for (UnaryOperator<StridedCopy> bug : List.of(onePlane, intoTheGaps)) {
      assertCaught(
          HOST,
          "Transfer.%sStrided".formatted(method),
          withLayout(bug),
          "strided: %s only the rows".formatted(verb),
          ": byte ");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"upload", "download", "copy"})
  void stridedCopyThatJumpsTheQueue(String method) {
    Planted.Bug jumps =
        call -> {
          try (DeviceStream side =
              ((DeviceStream) call.arguments().getFirst()).device().newStream()) {
            call.arguments().set(0, side);
            return call.proceed();
          }
        };
    assertCaught(
        Streams.DEFERRED.backend(),
        "Transfer.%sStrided".formatted(method),
        jumps,
        "strided: runs in the stream's order",
        "behind a late write");
  }

  @ParameterizedTest
  @ValueSource(strings = {"upload", "download", "copy"})
  void stridedCopyThatBeginsBeforeItChecksItsLastRow(String method) {
    Planted.Bug eager =
        call -> {
          StridedCopy all = (StridedCopy) call.arguments().get(3);
          call.arguments()
              .set(3, new StridedCopy(all.rowBytes(), 1, 1, all.source(), all.target()));
          call.proceed();
          call.arguments().set(3, all);
          return call.proceed();
        };
    assertCaught(
        HOST,
        "Transfer.%sStrided".formatted(method),
        eager,
        "misuse: a row outside its memory is rejected",
        "after rejected rows");
  }

  @ParameterizedTest
  @ValueSource(strings = {"upload", "download", "copy"})
  void stridedOffsetCutToInt(String method) {
    UnaryOperator<Side> cut =
        side -> new Side((int) side.offset(), side.rowPitch(), side.planePitch());
    assertCaught(
        HOST,
        "Transfer.%sStrided".formatted(method),
        withLayout(
            all ->
                new StridedCopy(
                    all.rowBytes(),
                    all.rows(),
                    all.planes(),
                    cut.apply(all.source()),
                    cut.apply(all.target()))),
        "large: strided offsets and pitches past 4 GiB",
        "a strided " + method);
  }

  @Test
  void memoryThatOutlivesItsClose() {
    assertCaught(
        HOST,
        "DeviceMemory.close",
        DOES_NOTHING,
        "misuse: closed memory is rejected",
        "must throw IllegalStateException, but returned");
    assertCaught(
        HOST,
        "DeviceMemory.close",
        DOES_NOTHING,
        "large: closed memory can be allocated again",
        "AllocationRefusedException");
  }

  @Test
  void errorFromTheBackendIsAFailedResult() {
    Planted.Bug unlinked =
        _ -> {
          throw new UnsatisfiedLinkError("no driver");
        };
    assertCaught(HOST, "Backend.open", unlinked, "backend: describes its devices", "no driver");
  }

  @Test
  void hangFailsItsCheckAndSkipsTheRest() {
    Semaphore release = new Semaphore(0);
    Planted.Bug hangs =
        call -> {
          release.acquireUninterruptibly();
          return call.proceed();
        };
    Check first = check("transfer: fills any range").withTimeLimit(Duration.ofMillis(100));
    List<Result> results =
        Conformance.run(
            Planted.in(HOST, "DeviceStream.synchronize", hangs),
            0,
            List.of(first, check("transfer: copies any range")));
    release.release(1000);
    assertThat(results)
        .extracting(Result::status)
        .containsExactly(Result.Status.FAILED, Result.Status.SKIPPED);
    assertThat(results.getFirst().detail()).startsWith("hung: not finished after 100 ms");
    assertThat(results.getLast().detail()).contains(first.name());
  }
}
