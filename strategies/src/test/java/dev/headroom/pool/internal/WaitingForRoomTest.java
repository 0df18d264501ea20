package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.headroom.api.Buffer;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.DeclaredBuffers;
import dev.headroom.pool.StaticPlan;
import dev.headroom.pool.internal.ModelDevice.Traits;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A request that waits for another thread's memory must let that thread carry on. */
class WaitingForRoomTest {
  @AutoClose private final Rig rig = new Rig(Traits.PLAIN, 16 * MIB);
  private final BufferGroups groups = new BufferGroups(rig.owner);

  /** Fills the budget, for a thread that does some work before it lets go. */
  private void holdMemoryUntilAfter(Runnable work) {
    Buffer held = rig.buffer(14 * MIB);
    rig.pool.setReclaimer(
        new Reclaimer() {
          @Override
          public <T> T retry(long byteSize, Supplier<T> attempt) {
            assertThat(CompletableFuture.runAsync(work).thenRun(held::close))
                .succeedsWithin(Duration.ofSeconds(20));
            return attempt.get();
          }
        });
  }

  private DeclaredBuffers<String> declare() {
    return groups.declare(Map.of("large", 8 * MIB, "small", 256L), AllocationMode.LAZY, rig.stream);
  }

  @Test
  void anotherThreadUsesDeclaredBuffersMeanwhile() {
    DeclaredBuffers<String> gradients = declare();
    holdMemoryUntilAfter(() -> gradients.get("small"));
    assertThat(gradients.get("large").byteSize()).isEqualTo(8 * MIB);
  }

  @Test
  void declaredBuffersThatCloseMeanwhileKeepNothing() {
    DeclaredBuffers<String> gradients = declare();
    holdMemoryUntilAfter(gradients::close);
    assertThatIllegalStateException().isThrownBy(() -> gradients.get("large"));
    assertThat(rig.pool.liveBufferBytes()).isZero();
  }

  private StaticPlan recordStep() {
    StaticPlan plan = groups.recordPlan(Duration.ofSeconds(5), rig.stream);
    plan.buffer(8 * MIB, rig.stream).close();
    return plan;
  }

  @Test
  void anotherThreadUsesAPlanMeanwhile() {
    StaticPlan plan = recordStep();
    holdMemoryUntilAfter(() -> plan.buffer(256, rig.stream).close());
    plan.nextStep();
    assertThat(plan.byteSize()).isEqualTo(8 * MIB);
  }

  @Test
  void aPlanThatClosesMeanwhileKeepsNothing() {
    StaticPlan plan = recordStep();
    holdMemoryUntilAfter(plan::close);
    plan.nextStep();
    assertThat(rig.pool.liveBufferBytes()).isZero();
  }
}
