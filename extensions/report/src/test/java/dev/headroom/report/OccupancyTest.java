package dev.headroom.report;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OccupancyTest {
  private static final int CHANGES = 20_000;
  private static final long TICK = 1000;

  @ParameterizedTest
  @ValueSource(ints = {1_000_000, 8000})
  void isExactAtEveryMomentThatItKeeps(int mostStays) {
    Random random = new Random(mostStays);
    Occupancy occupancy = new Occupancy(mostStays);
    BitSet taken = new BitSet();
    List<BitSet> history = new ArrayList<>();
    for (int change = 0; change < CHANGES; change++) {
      int offset = random.nextInt(200);
      int size = random.nextInt(20);
      if (random.nextBoolean()) {
        occupancy.take(change * TICK, offset, size, null);
        taken.set(offset, offset + size);
      } else {
        occupancy.vacate(change * TICK, offset, size);
        taken.clear(offset, offset + size);
      }
      history.add((BitSet) taken.clone());
    }
    occupancy.finish(CHANGES * TICK);

    assertThat(occupancy.stays()).hasSizeLessThanOrEqualTo(mostStays);
    assertThat(occupancy.momentNanos > 0).isEqualTo(mostStays < CHANGES);
    for (long time = 0; time < CHANGES * TICK; time += Math.max(97 * TICK, occupancy.momentNanos)) {
      long moment = time - time % Math.max(TICK, occupancy.momentNanos);
      BitSet shown = new BitSet();
      occupancy.stays().stream()
          .filter(stay -> stay.from() <= moment && moment < stay.until())
          .forEach(stay -> shown.flip((int) stay.offset(), (int) stay.end()));
      assertThat(shown).isEqualTo(history.get((int) (moment / TICK)));
    }
  }
}
