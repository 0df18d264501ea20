package dev.headroom.pool.internal;

import static dev.headroom.pool.internal.Rig.KIB;
import static dev.headroom.pool.internal.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.pool.internal.ModelDevice.Traits;
import dev.headroom.space.Ledger;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The pool's figures, on a case that is worked out by hand. */
class StatisticsTest {
  @AutoClose private final Rig rig = new Rig(Traits.PLAIN, 100 * MIB);

  /** Leaves 2 MiB as [512 KiB free][512 live][256 live][768 free], and 30 MiB given back. */
  private long runWorkedCase() {
    Buffer a = rig.buffer(512 * KIB);
    rig.buffer(512 * KIB);
    rig.buffer(256 * KIB - 100);
    Buffer d = rig.buffer(30 * MIB);
    a.close();
    d.close();
    return rig.pool.clear();
  }

  @Test
  void everyFigureMatchesTheWorkedCase() {
    Instant start = Instant.now();
    assertThat(runWorkedCase()).isEqualTo(30 * MIB);
    PoolStatistics pool = rig.pool.statistics();

    assertThat(pool.liveBytes()).isEqualTo(768 * KIB);
    assertThat(pool.peakLiveBytes()).isEqualTo(30 * MIB + 1280 * KIB);
    assertThat(pool.availableBytes()).isEqualTo(100 * MIB - 768 * KIB);
    assertThat(pool.reservedBytes()).isEqualTo(2 * MIB);
    assertThat(pool.peakReservedBytes()).isEqualTo(32 * MIB);
    assertThat(pool.cachedBytes()).isEqualTo(1280 * KIB);
    assertThat(pool.allocations()).isEqualTo(4);
    assertThat(pool.frees()).isEqualTo(2);
    assertThat(pool.activeBlocks()).isEqualTo(2);
    assertThat(pool.hits()).isEqualTo(2);
    assertThat(pool.misses()).isEqualTo(2);
    assertThat(pool.hitRatio()).isEqualTo(0.5);
    assertThat(pool.sizeClassesInUse()).isEqualTo(2);
    assertThat(pool.backendCalls()).isEqualTo(3);
    assertThat(pool.fetchedBytes()).isEqualTo(32 * MIB);
    assertThat(pool.largestFreeBlockBytes()).isEqualTo(768 * KIB);
    assertThat(pool.fragmentation()).isEqualTo(0.4);
    assertThat(pool.reclaimRuns()).isEqualTo(1);
    assertThat(pool.reclaimedBytes()).isEqualTo(30 * MIB);
    assertThat(pool.meanReclaimTime())
        .isBetween(Duration.ofNanos(1), Duration.between(start, Instant.now()));
    assertThat(pool.lastReclaim().orElseThrow()).isBetween(start, Instant.now());
    assertThat(rig.pool.pressure()).isEqualTo(0.0075);
    assertThat(pool.toString()).contains("2 MiB (peak 32 MiB)", "fragmentation 40.0%");
  }

  @Test
  void aScopeCountsOnlyItsOwnBuffers() {
    runWorkedCase();
    BufferOwner other = rig.pool.newOwner("other", new Ledger(MIB));
    other.allocate(KIB, rig.stream, false);
    other.allocate(3 * KIB, rig.device.newStream(), false).close();

    assertThat(other.statistics())
        .hasToString(
            """
            live      1 KiB (peak 4 KiB), 1023 KiB available
            blocks    1 active in 1 size classes; 2 allocations, 1 frees
            reuse     2 hits, 0 misses (100.0% hits)\
            """);
    assertThat(rig.owner.statistics().misses()).isEqualTo(2);
  }

  @Test
  void oneFreeRunIsNoFragmentationHoweverLittleIsUsed() {
    rig.buffer(KIB);
    assertThat(rig.pool.statistics().fragmentation()).isZero();
  }

  @Test
  void trimStopsAtItsTargetAndCollectionSparesTheYoung() {
    rig.buffers(3, 30 * MIB).forEach(Buffer::close);
    assertThat(rig.pool.collectIdle(Duration.ofDays(1))).isZero();
    assertThat(rig.pool.trim(new ByteSize(60 * MIB))).isEqualTo(30 * MIB);
    assertThat(rig.pool.collectIdle(Duration.ZERO)).isEqualTo(60 * MIB);
    assertThat(rig.pool.clear()).isZero();
  }

  @Test
  void theCheapFiguresFollowThePool() {
    try (Rig rig = new Rig(Traits.PLAIN, 100 * MIB)) {
      rig.buffer(20 * MIB);
      rig.buffer(30 * MIB).close();
      rig.pool.clear();
      assertThat(rig.pool.budgetBytes()).isEqualTo(100 * MIB);
      assertThat(rig.pool.reservedBytes()).isEqualTo(20 * MIB);
      assertThat(rig.pool.peakReservedBytes()).isEqualTo(50 * MIB);
    }
  }
}
