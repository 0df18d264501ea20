package dev.headroom.it.threads;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Set;
import jdk.management.VirtualThreadSchedulerMXBean;

/** Leaves all virtual threads a few carriers until it is closed. */
final class Carriers implements AutoCloseable {
  private final VirtualThreadSchedulerMXBean scheduler =
      ManagementFactory.getPlatformMXBean(VirtualThreadSchedulerMXBean.class);
  private final int before = scheduler.getParallelism();

  Carriers(int count) {
    scheduler.setParallelism(count);
  }

  /** Starts a virtual thread, and returns once it is parked and another has had the carrier. */
  static Thread startAndAwaitParking(Runnable call) throws InterruptedException {
    Thread caller = Thread.startVirtualThread(call);
    long deadline = System.nanoTime() + Duration.ofSeconds(20).toNanos();
    while (!Set.of(Thread.State.WAITING, Thread.State.TIMED_WAITING).contains(caller.getState())) {
      assertThat(caller.join(Duration.ofMillis(1))).as("it ended without waiting").isFalse();
      assertThat(System.nanoTime() - deadline).as("it holds its carrier").isNegative();
    }
    assertThat(Thread.startVirtualThread(() -> {}).join(Duration.ofSeconds(20)))
        .as("another virtual thread gets to run")
        .isTrue();
    return caller;
  }

  @Override
  public void close() {
    scheduler.setParallelism(before);
  }
}
