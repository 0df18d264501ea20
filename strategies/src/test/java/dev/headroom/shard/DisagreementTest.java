package dev.headroom.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.headroom.shard.collectives.InProcessCollectives;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class DisagreementTest {
  private static MemorySegment bytes(long count) {
    return Arena.ofAuto().allocate(count);
  }

  private static CompletableFuture<Throwable> start(Runnable work) {
    return CompletableFuture.supplyAsync(
        () -> catchThrowable(work::run), task -> Thread.ofPlatform().start(task));
  }

  private static List<Throwable> failuresOf(int ranks, Consumer<Communicator> work) {
    try (Job job = Job.join(ranks)) {
      return job.ranks().stream().map(rank -> start(() -> work.accept(rank))).toList().stream()
          .map(CompletableFuture::join)
          .toList();
    }
  }

  private static void assertAllSay(List<Throwable> failures, String... words) {
    assertThat(failures)
        .allSatisfy(
            failure ->
                assertThat(failure)
                    .isInstanceOf(CollectiveException.class)
                    .hasMessageContainingAll(words));
  }

  @Test
  void differentSizesAreNamedOnEveryRank() {
    assertAllSay(
        failuresOf(4, rank -> rank.allGather("wte", bytes(rank.rank() == 2 ? 0 : 400))),
        "ranks 0-1, 3 asked for an all-gather of 'wte' (400 bytes)",
        "rank 2 asked for an all-gather of 'wte' (0 bytes)");
  }

  @Test
  void aDifferentOrderIsNamedAndMovesNothing() {
    MemorySegment untouched = bytes(8);
    assertAllSay(
        failuresOf(
            2,
            rank -> {
              rank.barrier("start");
              if (rank.rank() == 0) {
                rank.allGather("a", untouched);
              } else {
                rank.allGather("b", bytes(8).fill((byte) 1));
              }
            }),
        "call 2",
        "'a'",
        "'b'");
    assertThat(untouched.mismatch(bytes(8))).isEqualTo(-1);
  }

  @Test
  void differentOperationsAndRootsAreNamed() {
    assertAllSay(
        failuresOf(
            3,
            rank -> {
              if (rank.rank() == 2) {
                rank.reduceScatter("x", bytes(12), bytes(4));
              } else {
                rank.broadcast("x", bytes(4), rank.rank());
              }
            }),
        "rank 0 asked for a broadcast of 'x' (4 bytes from rank 0)",
        "rank 1 asked for a broadcast of 'x' (4 bytes from rank 1)",
        "rank 2 asked for a reduce-scatter");
  }

  @Test
  void differentSplitsOfTheSameBytesAreNamed() {
    assertAllSay(
        failuresOf(
            2, rank -> rank.allGather("w", bytes(3), new long[] {rank.rank(), 3 - rank.rank()})),
        "pieces of [0, 3]",
        "pieces of [1, 2]");
  }

  @Test
  void longLabelsAreComparedToTheirEnd() {
    assertAllSay(failuresOf(2, rank -> rank.barrier("é".repeat(5000) + rank.rank())), "disagree");
  }

  @Test
  void laterCallsRepeatTheFailure() {
    assertAllSay(
        failuresOf(
            2,
            rank -> {
              assertThatThrownBy(() -> rank.barrier("at " + rank.rank()))
                  .hasMessageContaining("at 1");
              rank.barrier("the same");
            }),
        "'at 0'");
  }

  @Test
  void aRankThatLeavesIsNamed() {
    try (Job job = Job.join(2)) {
      job.ranks().getLast().close();
      assertThatThrownBy(() -> job.ranks().getFirst().barrier("step"))
          .hasMessageContaining("rank 1 asked to leave the job");
    }
  }

  @Test
  void workThatEndsEarlyOnOneRankIsNamed() {
    try (Job job = Job.join(2)) {
      assertThatThrownBy(() -> job.run(rank -> rank.rank() == 0 ? null : rank.allGather("n", 1)))
          .hasMessageContaining("rank 0 asked for a barrier for 'the end of the work'");
    }
  }

  @Test
  void runThrowsTheCauseAndNotItsEchoes() {
    RuntimeException cause = new IllegalStateException("The disk is full");
    try (Job job = Job.join(3)) {
      assertThatThrownBy(
              () ->
                  job.run(
                      rank -> {
                        if (rank.rank() == 2) {
                          throw cause;
                        }
                        return rank.allGather("loss", 1);
                      }))
          .isSameAs(cause);
    }
  }

  @Test
  void anInterruptReleasesEveryRank() throws InterruptedException {
    try (Job job = Job.join(3)) {
      CompletableFuture<Throwable> other = start(() -> job.ranks().get(0).barrier("step"));
      Thread waiter =
          Thread.ofPlatform()
              .start(() -> assertThatThrownBy(() -> job.ranks().get(1).barrier("step")));
      while (waiter.getState() != Thread.State.WAITING) {
        Thread.sleep(1);
      }
      waiter.interrupt();
      waiter.join();
      assertAllSay(List.of(other.join()), "Rank 1 was interrupted");
    }
  }

  @Test
  void aBadArgumentOnOneRankReleasesTheOthers() {
    List<Throwable> failures =
        failuresOf(
            2,
            rank ->
                rank.allGather(
                    "w", rank.rank() == 0 ? bytes(8) : MemorySegment.ofArray(new byte[8])));
    assertAllSay(failures.subList(0, 1), "Rank 1 failed", "on the heap");
    assertThat(failures.getLast()).isInstanceOf(IllegalArgumentException.class);
  }

  @Test
  void unevenAndOverlappingPiecesAreRefused() {
    MemorySegment all = bytes(8);
    try (Job job = Job.join(2)) {
      assertThatThrownBy(() -> job.ranks().getFirst().allGather("w", bytes(7)))
          .hasMessageContaining("7 bytes on 2 ranks do not make pieces of [3, 3]");
      assertThatThrownBy(() -> job.ranks().getLast().allGather("w", all.asSlice(1, 4), all))
          .hasMessageContaining("apart from the whole");
    }
  }

  @Test
  void aFailureIsToldInsteadOfAbortingWhereAbortIsDrastic() {
    CompletableFuture<String> aborted = new CompletableFuture<>();
    try (Job job = Job.join(patient(Duration.ofMinutes(5), aborted), 2)) {
      job.ranks().getLast().abort(new ArithmeticException("The loss is NaN"));
      assertThatThrownBy(() -> job.ranks().getFirst().barrier("step"))
          .hasMessage("Rank 1 failed: The loss is NaN")
          .isInstanceOfSatisfying(
              CollectiveException.class,
              e -> assertThat(e.originalType()).contains("java.lang.ArithmeticException"));
    }
    assertThat(aborted).isNotDone();
  }

  @Test
  void ranksThatDoNotListenAreAbortedAfterTheGrace() {
    CompletableFuture<String> aborted = new CompletableFuture<>();
    try (Job job = Job.join(patient(Duration.ofMillis(20), aborted), 2)) {
      job.ranks().getLast().abort(new ArithmeticException("The loss is NaN"));
      assertThat(aborted.join()).isEqualTo("Rank 1 failed: The loss is NaN");
    }
  }

  private static Collectives patient(Duration grace, CompletableFuture<String> aborted) {
    return new Collectives() {
      @Override
      public String name() {
        return "patient";
      }

      @Override
      public List<Transport> connect(int ranks) {
        return new InProcessCollectives()
            .connect(ranks).stream()
                .<Transport>map(inner -> new Patient(inner, grace, aborted))
                .toList();
      }
    };
  }

  private record Patient(
      Transport inner, Duration graceBeforeAbort, CompletableFuture<String> aborted)
      implements Transport {
    @Override
    public int rank() {
      return inner.rank();
    }

    @Override
    public int size() {
      return inner.size();
    }

    @Override
    public List<Integer> ranksOnThisMachine() {
      return inner.ranksOnThisMachine();
    }

    @Override
    public void exchange(List<MemorySegment> send, List<MemorySegment> receive) {
      inner.exchange(send, receive);
    }

    @Override
    public void abort(String reason) {
      aborted.complete(reason);
      inner.abort(reason);
    }

    @Override
    public void close() {
      inner.close();
    }
  }
}
