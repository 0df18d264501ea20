package dev.headroom.shard;

import static dev.headroom.api.ElementType.BFLOAT16;
import static dev.headroom.api.ElementType.FLOAT32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PartitionerTest {
  @Test
  void piecesAreRoundedUpSoTheLastRanksGetLessOrNothing() {
    Split split = new Split(FLOAT32, Shape.of(3, 3), 4);
    assertThat(IntStream.range(0, 4).mapToObj(split::range))
        .containsExactly(new Range(0, 3), new Range(3, 3), new Range(6, 3), new Range(9, 0));
    assertThat(split.partitionCount()).isEqualTo(3);
    assertThat(new Split(FLOAT32, Shape.of(10), 4).byteSize(3)).isEqualTo(4);
  }

  @Test
  void everyElementHasOneOwnerAndItsIndexesAgree() {
    for (int ranks = 1; ranks <= 9; ranks++) {
      for (int elements = 0; elements <= 30; elements++) {
        Split split = new Split(FLOAT32, Shape.of(elements), ranks);
        long next = 0;
        for (int rank = 0; rank < ranks; rank++) {
          assertThat(split.range(rank).first()).isEqualTo(next);
          for (long local = 0; local < split.range(rank).count(); local++, next++) {
            assertThat(split.globalIndex(rank, local)).isEqualTo(next);
            assertThat(split.owner(next)).isEqualTo(rank);
            assertThat(split.localIndex(next)).isEqualTo(local);
          }
        }
        assertThat(next).isEqualTo(elements);
      }
    }
  }

  @Test
  void quantisedBlocksAreNotSplit() {
    Split split = new Split(new ElementType("q4_0", 32, 18), Shape.of(5 * 32), 2);
    assertThat(split.range(1)).isEqualTo(new Range(96, 64));
    assertThat(split.byteSize(1)).isEqualTo(36);
  }

  @Test
  void totalsMatchACaseWorkedOutOnPaper() {
    Partitioner partitioner = new Partitioner(3, 4);
    partitioner.add("weight", BFLOAT16, Shape.of(5, 2));
    partitioner.add("scalar", FLOAT32, Shape.of());
    partitioner.add("bias", FLOAT32, Shape.of(8));
    assertThat(partitioner.elementCount()).isEqualTo(19);
    assertThat(partitioner.localElementCount()).isEqualTo(1 + 0 + 2);
    assertThat(partitioner.byteSize()).isEqualTo(20 + 4 + 32);
    assertThat(partitioner.localByteSize()).isEqualTo(2 + 8);
    assertThat(partitioner.localByteSize(8)).isEqualTo(10 + 24);
  }

  @Test
  void indexesPassTheRangeOfAnInt() {
    Split split = new Split(BFLOAT16, Shape.of(10_000_000_001L), 2);
    assertThat(split.owner(5_000_000_001L)).isEqualTo(1);
    assertThat(split.byteSize(0)).isEqualTo(10_000_000_002L);
  }

  @Test
  void whatDoesNotExistIsRefused() {
    Partitioner partitioner = new Partitioner(0, 4);
    Split split = partitioner.add("w", FLOAT32, Shape.of(2));
    assertThatThrownBy(() -> split.owner(2)).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> split.range(4)).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> split.globalIndex(3, 0)).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> partitioner.add("w", FLOAT32, Shape.of(2)))
        .hasMessageContaining("'w'");
    assertThatThrownBy(() -> new Partitioner(4, 4)).hasMessageContaining("no rank 4");
  }
}
