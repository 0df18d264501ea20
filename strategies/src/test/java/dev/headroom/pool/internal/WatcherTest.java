package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.headroom.pool.internal.ModelDevice.Traits;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class WatcherTest {
  private static Rig rig(Duration idleAge) {
    return new Rig(
        Traits.PLAIN,
        100 * MIB,
        settings -> {
          settings.setPressureInterval(Duration.ofMillis(1));
          settings.setIdleAge(idleAge);
        });
  }

  private static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      Thread.sleep(1);
    }
  }

  @Test
  void listenersHearOnlyOfPressureAboveTheThreshold() throws InterruptedException {
    try (Rig rig = rig(Duration.ofDays(1))) {
      BlockingQueue<Double> heard = new LinkedBlockingQueue<>();
      rig.pool.addPressureListener(heard::add);
      rig.buffer(80 * MIB);
      await(rig.pool.lanes.activity::isQuiet);
      assertThat(heard).isEmpty();

      rig.buffer(15 * MIB);
      assertThat(heard.take()).isEqualTo(0.95);
    }
  }

  @Test
  void oldMemoryGoesBackAndThenTheThreadSleepsWithNoTimer() throws InterruptedException {
    Thread thread;
    try (Rig rig = rig(Duration.ofMillis(5))) {
      thread = rig.pool.watcher.thread;
      assertThat(thread.getState()).isEqualTo(Thread.State.NEW);
      rig.buffer(20 * MIB);
      rig.owner.allocate(30 * MIB, rig.device.newStream(), false).close();

      await(() -> rig.pool.statistics().reservedBytes() == 20 * MIB);
      await(
          () ->
              thread.getState() == Thread.State.WAITING
                  && LockSupport.getBlocker(thread) instanceof Watcher);
      assertThat(rig.pool.statistics().reclaimedBytes()).isEqualTo(30 * MIB);
    }
    thread.join();
  }

  @Test
  void settingsOutOfRangeAreRefused() {
    PoolSettings settings = new PoolSettings();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> settings.setPressureInterval(Duration.ZERO));
    assertThatIllegalArgumentException().isThrownBy(() -> settings.setPressureThreshold(80));
    assertThatIllegalArgumentException().isThrownBy(() -> settings.setIdleAge(Duration.ofDays(-1)));
  }
}
