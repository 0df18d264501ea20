package dev.headroom.shard;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CollectivesTest {
  private static void onRanks(int ranks, Consumer<Communicator> work) {
    try (Job job = Job.join(ranks)) {
      job.run(
          rank -> {
            work.accept(rank);
            return null;
          });
    }
  }

  private static byte[] bytesOf(int rank, int count) {
    byte[] bytes = new byte[count];
    new Random(rank).nextBytes(bytes);
    return bytes;
  }

  /** Of widely different magnitudes, so that the order of adding shows. */
  private static float[] floatsOf(int rank, int count) {
    Random random = new Random(rank);
    float[] floats = new float[count];
    for (int i = 0; i < count; i++) {
      floats[i] = Math.scalb(random.nextFloat() - 0.5f, random.nextInt(24));
    }
    return floats;
  }

  @ParameterizedTest
  @CsvSource({"1,5", "2,0", "2,1", "3,1001", "4,70000"})
  void gathersInRankOrderApartAndInPlace(int ranks, int bytes) {
    onRanks(
        ranks,
        rank -> {
          try (Arena arena = Arena.ofConfined()) {
            MemorySegment piece = arena.allocateFrom(JAVA_BYTE, bytesOf(rank.rank(), bytes));
            MemorySegment apart = arena.allocate((long) bytes * ranks);
            MemorySegment inPlace = Arena.ofAuto().allocate((long) bytes * ranks);
            inPlace.asSlice((long) bytes * rank.rank()).copyFrom(piece);
            rank.allGather("apart", piece, apart);
            rank.allGather("in place", inPlace);
            for (int other = 0; other < ranks; other++) {
              assertThat(apart.asSlice((long) bytes * other, bytes).toArray(JAVA_BYTE))
                  .isEqualTo(bytesOf(other, bytes));
            }
            assertThat(inPlace.mismatch(apart)).isEqualTo(-1);
            assertThat(rank.bytesSent()).isEqualTo(2L * bytes * (ranks - 1));
            assertThat(rank.bytesReceived()).isEqualTo(2L * bytes * (ranks - 1));
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"1,3,false", "2,0,false", "3,1,true", "3,5000,false", "4,400001,true"})
  void addsInRankOrder(int ranks, int count, boolean inPlace) {
    float[] expected = floatsOf(0, count * ranks);
    for (int other = 1; other < ranks; other++) {
      float[] terms = floatsOf(other, count * ranks);
      for (int i = 0; i < terms.length; i++) {
        expected[i] += terms[i];
      }
    }
    onRanks(
        ranks,
        rank -> {
          long bytes = 4L * count;
          MemorySegment all = Arena.ofAuto().allocate(bytes * ranks + 1).asSlice(1);
          all.copyFrom(MemorySegment.ofArray(floatsOf(rank.rank(), count * ranks)));
          MemorySegment piece =
              inPlace ? all.asSlice(bytes * rank.rank(), bytes) : Arena.ofAuto().allocate(bytes);
          rank.reduceScatter("gradients", all, piece);
          assertThat(piece.toArray(JAVA_FLOAT_UNALIGNED))
              .isEqualTo(
                  Arrays.copyOfRange(expected, count * rank.rank(), count * (rank.rank() + 1)));
        });
  }

  @Test
  void piecesMayBeUnevenOrEmpty() {
    int[] counts = {3, 0, 600_000};
    long[] pieceBytes = Arrays.stream(counts).mapToLong(count -> 4L * count).toArray();
    float[] expected = floatsOf(0, 600_003);
    for (int other = 1; other < 3; other++) {
      float[] terms = floatsOf(other, expected.length);
      for (int i = 0; i < terms.length; i++) {
        expected[i] += terms[i];
      }
    }
    onRanks(
        3,
        rank -> {
          MemorySegment all = Arena.ofAuto().allocate(4L * expected.length);
          all.copyFrom(MemorySegment.ofArray(floatsOf(rank.rank(), expected.length)));
          long own = pieceBytes[rank.rank()];
          rank.reduceScatter("sum", all, all.asSlice(rank.rank() == 0 ? 0 : 12, own), pieceBytes);
          assertThat(rank.bytesSent()).isEqualTo(all.byteSize() - own);
          assertThat(rank.bytesReceived()).isEqualTo(2 * own);
          rank.allGather("sum", all, pieceBytes);
          assertThat(all.toArray(JAVA_FLOAT_UNALIGNED)).isEqualTo(expected);
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void broadcastsFromAnyRank(int root) {
    onRanks(
        3,
        rank -> {
          MemorySegment data = Arena.ofAuto().allocateFrom(JAVA_BYTE, bytesOf(rank.rank(), 99));
          rank.broadcast("seed", data, root);
          assertThat(data.toArray(JAVA_BYTE)).isEqualTo(bytesOf(root, 99));
          assertThat(rank.bytesSent()).isEqualTo(rank.rank() == root ? 198 : 0);
          assertThat(rank.bytesReceived()).isEqualTo(rank.rank() == root ? 0 : 99);
        });
  }

  @Test
  void resultsComeInRankOrder() {
    try (Job job = Job.join(" In-Process", 3)) {
      assertThat(job.run(Communicator::localRank)).containsExactly(0, 1, 2);
      assertThat(job.run(rank -> rank.allGather("tens", rank.rank() * 10L)))
          .allSatisfy(values -> assertThat(values).containsExactly(0, 10, 20));
      assertThat(job.ranks().getLast().ranksOnThisMachine()).isEqualTo(List.of(0, 1, 2));
    }
  }

  @Test
  void anUnknownProviderListsTheKnownOnes() {
    assertThatThrownBy(() -> Job.join("nccl", 1)).hasMessageContaining("choose from in-process");
    assertThatThrownBy(() -> Job.join(0)).hasMessageContaining("from 1 to 1024 ranks, not 0");
  }

  @Test
  @EnabledIfSystemProperty(
      named = "headroom.large",
      matches = "true",
      disabledReason = "it takes gigabytes; run it with -Dheadroom.large=true")
  void gathersPiecesPastTwoGibibytes() {
    long bytes = (2L << 30) + 5;
    try (Arena arena = Arena.ofShared()) {
      onRanks(
          2,
          rank -> {
            MemorySegment all = arena.allocate(2 * bytes);
            all.set(JAVA_BYTE, (rank.rank() + 1) * bytes - 1, (byte) (7 + rank.rank()));
            rank.allGather("large", all);
            assertThat(all.get(JAVA_BYTE, bytes - 1)).isEqualTo((byte) 7);
            assertThat(all.get(JAVA_BYTE, 2 * bytes - 1)).isEqualTo((byte) 8);
          });
    }
  }
}
