package dev.headroom.space;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HeapTest {
  private static final int CAPACITY = 512;
  private static final int GRANULE = 16;

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void itAgreesWithARecordOfEachByte(int seed) {
    Random random = new Random(seed);
    Heap<Integer> heap = new Heap<>(CAPACITY, GRANULE);
    BitSet taken = new BitSet();
    List<Heap.Allocation<Integer>> live = new ArrayList<>();
    for (int step = 0; step < 2000; step++) {
      int size = 1 + random.nextInt(60);
      List<Heap.Allocation<Integer>> added = List.of();
      if (random.nextInt(10) == 0) {
        int start = random.nextInt(CAPACITY - size);
        added = heap.takeFreeParts(new Span(start, start + size), step);
        assertThat(added.stream().mapToLong(one -> one.span().length()).sum())
            .isEqualTo(size - taken.get(start, start + size).cardinality());
      } else if (live.isEmpty() || random.nextInt(5) < 2) {
        Heap.Allocation<Integer> one = heap.allocate(size, step);
        assertThat(one == null ? -1 : one.span().start()).isEqualTo(bestFit(taken, size));
        added = Stream.ofNullable(one).toList();
      } else {
        Heap.Allocation<Integer> one = live.remove(random.nextInt(live.size()));
        int start = (int) one.span().start();
        taken.clear(start, (int) one.span().end());
        int next = taken.nextSetBit(start);
        assertThat(heap.free(one))
            .isEqualTo(new Span(taken.previousSetBit(start) + 1, next < 0 ? CAPACITY : next));
      }
      added.forEach(one -> taken.set((int) one.span().start(), (int) one.span().end()));
      live.addAll(added);

      long touched = taken.stream().map(at -> at / GRANULE).distinct().count() * GRANULE;
      assertThat(List.of(heap.liveBytes(), heap.end(), heap.touchedBytes()))
          .containsExactly((long) taken.cardinality(), (long) taken.length(), touched);
      assertThat(heap.idleGranules().stream().mapToLong(Span::length).sum())
          .isEqualTo(CAPACITY - touched);
    }
  }

  private static int bestFit(BitSet taken, int size) {
    int best = taken.length() + size <= CAPACITY ? taken.length() : -1;
    int shortest = Integer.MAX_VALUE;
    for (int start = taken.nextClearBit(0); start < taken.length(); ) {
      int end = taken.nextSetBit(start);
      if (end - start >= size && end - start < shortest) {
        best = start;
        shortest = end - start;
      }
      start = taken.nextClearBit(end);
    }
    return best;
  }
}
