package dev.headroom.store.internal;

import static dev.headroom.store.internal.Rig.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** So many requests wait that they form {@link Lines}. */
class CrowdTest {
  private static final int BEFORE_A_LINE_FORMS = 16;

  /** Enough that the last would look by itself only after five seconds. */
  private static final int FOLLOWERS = 260;

  private static final Duration SOONER_THAN_A_LOOK = Duration.ofSeconds(3);

  private final Rig rig = new Rig(options -> options.device = 64 * KIB);
  private final CountDownLatch sourceAnswers = new CountDownLatch(1);
  private final Tensor common = rig.zeros("common", 4 * KIB);
  private final Tensor slow =
      rig.backed(
          "slow",
          new Source() {
            @Override
            public long byteSize() {
              return 4 * KIB;
            }

            @Override
            public void read(long offset, MemorySegment target) {
              Rig.await(sourceAnswers);
              target.fill((byte) 1);
            }
          });

  @AfterEach
  void close() {
    rig.close();
  }

  @Test
  void aLineForATensorDoesNotWaitWhileItsLeaderLoadsAnother() {
    followersPass(rig.store.lease(rig.stream).write(common).acquire(), common, slow);
  }

  @Test
  void aLineForMemoryDoesNotWaitWhileItsLeaderLoads() {
    followersPass(rig.store.lease(rig.stream).write(rig.zeros("all", 64 * KIB)).acquire(), slow);
  }

  private void followersPass(Lease inTheWay, Tensor... ofTheLeader) {
    List<CompletableFuture<Boolean>> others = new ArrayList<>();
    for (int i = 0; i < BEFORE_A_LINE_FORMS; i++) {
      others.add(waitingFor(common));
    }
    CompletableFuture<Boolean> leader = waitingFor(ofTheLeader);
    for (int i = 0; i < FOLLOWERS; i++) {
      others.add(waitingFor(common));
    }
    CompletableFuture<Void> served =
        CompletableFuture.allOf(others.toArray(CompletableFuture<?>[]::new));
    try {
      inTheWay.close();
      assertThat(served).succeedsWithin(SOONER_THAN_A_LOOK);
      assertThat(leader).isNotDone();
    } finally {
      sourceAnswers.countDown();
      CompletableFuture.allOf(served, leader).join();
    }
  }

  private CompletableFuture<Boolean> waitingFor(Tensor... tensors) {
    return Rig.untilBlocked(
        () -> {
          rig.touch(tensors);
          return true;
        });
  }
}
