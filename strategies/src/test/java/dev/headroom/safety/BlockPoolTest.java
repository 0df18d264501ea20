package dev.headroom.safety;

import static dev.headroom.safety.Chats.BLOCK_BYTES;
import static dev.headroom.safety.Chats.counting;
import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.paging.BlockLease;
import dev.headroom.paging.BlockPool;
import dev.headroom.paging.BlockRequest;
import dev.headroom.paging.BlockSequence;
import dev.headroom.store.TensorOptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What a block pool holds, moves and frees, for one thread. */
class BlockPoolTest {
  @AutoClose private final Rig rig = new Rig(MIB);
  private final Chats chats = new Chats(rig, 8);
  private final BlockPool pool = chats.pool;

  @Test
  void newBlocksHoldZerosInSlotsThatOthersHaveUsed() {
    chats.of(counting(1, 8)).close();

    chats.assertHolds(chats.of(new int[8]), new int[8]);
  }

  @Test
  void forksShareEveryBlockUntilOneUpdatesIt() {
    BlockSequence prefix = chats.of(1, 2, 3);
    BlockSequence fork = prefix.fork();
    assertThat(pool.statistics().blocksSavedBySharing()).isEqualTo(3);

    chats.add(fork, 2, 10);
    chats.add(prefix, 2, 20);

    chats.assertHolds(prefix, 1, 2, 23);
    chats.assertHolds(fork, 1, 2, 13);
    assertThat(pool.statistics().copiesOnWrite()).isEqualTo(1);
    assertThat(pool.statistics().usedSlots()).isEqualTo(4);
    try (BlockLease lease = chats.reading(prefix, fork)) {
      assertThat(lease.slot(fork, 1)).isEqualTo(lease.slot(prefix, 1));
      assertThat(lease.slot(fork, 2)).isNotEqualTo(lease.slot(prefix, 2));
    }
  }

  @Test
  void lastOwnerInALeaseNeedsNoSlotForACopy() {
    BlockSequence first = chats.of(counting(1, 7));
    BlockSequence second = first.fork();

    try (BlockLease lease =
        pool.lease(rig.stream).update(first, 6, 1).update(second, 6, 1).acquire()) {
      Chats.add(lease, first, 6, 10);
      Chats.add(lease, second, 6, 20);
    }

    chats.assertHolds(first, 1, 2, 3, 4, 5, 6, 17);
    chats.assertHolds(second, 1, 2, 3, 4, 5, 6, 27);
  }

  @Test
  void onlyEntriesThatChangeAreWrittenToATable() {
    Chats longer = new Chats(rig, 160);
    BlockSequence chat = longer.of(counting(0, 20));
    longer.assertHolds(chat, counting(0, 20));
    longer.append(chat, counting(20, 130));
    BlockSequence fork = chat.fork();
    longer.add(fork, 3, 0);

    longer.assertHolds(fork, counting(0, 150));
    assertThat(longer.pool.statistics().tableWrites()).isEqualTo(151);
  }

  @Test
  void readingAResidentSequenceCallsNoDriver() {
    WatchedDevice device = new WatchedDevice();
    try (device;
        Rig watched = new Rig(Headroom.builder().device(device).deviceBudget(new ByteSize(MIB)))) {
      BlockPool big = watched.scope.blockPool("big", ElementType.INT8, Shape.of(16), 4096);
      BlockSequence chat = big.newSequence();
      big.lease(watched.stream).append(chat, 4096).acquire().close();
      long before = device.calls.get();

      big.lease(watched.stream).read(chat).acquire().close();

      assertThat(device.calls).hasValue(before);
      assertThat(device.unpinnedTransfers).hasValue(0);
    }
  }

  @Test
  void longestIdleSequenceGivesUpOnlyTheBlocksThatAreNeeded() {
    BlockSequence first = chats.of(1, 2, 3, 4);
    BlockSequence second = chats.of(5, 6, 7, 8);
    chats.reading(first).close();

    chats.of(9);

    assertThat(first.isResident()).isTrue();
    assertThat(second.isResident()).isFalse();
    assertThat(pool.statistics().evictions()).isEqualTo(1);
    chats.assertHolds(second, 5, 6, 7, 8);
  }

  @Test
  void blockThatALeasedSequenceSharesStays() {
    BlockSequence idle = chats.of(1, 2, 3, 4);
    BlockSequence leased = idle.fork();
    chats.append(idle, 5, 6);

    try (BlockLease _ = chats.reading(leased)) {
      chats.of(7, 8, 9, 10);
      assertThat(leased.isResident()).isTrue();
    }

    assertThat(pool.statistics().evictions()).isEqualTo(2);
    chats.assertHolds(idle, 1, 2, 3, 4, 5, 6);
  }

  @Test
  void sharedBlockLeavesAndReturnsOnceAndIsWrittenAgainOnlyIfChanged() {
    BlockSequence chat = chats.of(1, 2, 3);
    BlockSequence fork = chat.fork();
    chats.crowdOut();
    chats.assertHolds(fork, 1, 2, 3);
    chats.assertHolds(chat, 1, 2, 3);
    assertThat(pool.statistics().writeBacks()).isEqualTo(3);
    assertThat(pool.statistics().fetches()).isEqualTo(3);

    fork.close();
    chats.add(chat, 1, 10);
    chats.crowdOut();

    assertThat(pool.statistics().writeBacks()).isEqualTo(4);
    chats.assertHolds(chat, 1, 12, 3);
  }

  @Test
  void sixteenChatsTakeTurnsThroughHostAndDisk() {
    try (Rig small = new Rig(Rig.runtime(256 * KIB).hostBudget(new ByteSize(128 * KIB)))) {
      Chats turns = new Chats(small, 48);
      List<BlockSequence> all = IntStream.range(0, 16).mapToObj(_ -> turns.of()).toList();
      for (int turn = 0; turn < 4 * 16; turn++) {
        turns.append(all.get(turn % 16), counting(100 * (turn % 16) + 4 * (turn / 16), 4));
      }

      for (int i = 0; i < 16; i++) {
        turns.assertHolds(all.get(i), counting(100 * i, 16));
      }
      assertThat(small.store.statistics().bytesFromDisk()).isPositive();
      turns.pool.close();
      assertThat(small.store.statistics().tensorBytes()).isZero();
      assertThat(small.scope.statistics().liveBytes()).isZero();
    }
  }

  @Test
  void blocksInTheStoreAreHiddenFromItsUsers() {
    Tensor namesake = rig.scope.tensor("(block 1 of kv)", ElementType.INT8, Shape.of(1));
    BlockSequence chat = chats.of(1, 2);
    chats.crowdOut();

    assertThat(rig.scope.tensors()).containsExactly(namesake);
    assertThat(rig.store.tensors()).containsExactly(namesake);
    assertThat(rig.scope.find("(block 2 of kv)")).isEmpty();
    rig.store.closeAllTensors();
    chats.assertHolds(chat, 1, 2);
  }

  @Test
  void blocksThatLeaveHaveTheScopesCodec() {
    TensorOptions halved = TensorOptions.defaults().withCodec("float16").withLossyWrites(true);
    BlockPool floats =
        rig.scope.with(halved).blockPool("floats", ElementType.FLOAT32, Shape.of(2 * KIB), 1);
    floats.lease(rig.stream).append(floats.newSequence(), 1).acquire().close();
    floats.lease(rig.stream).append(floats.newSequence(), 1).acquire().close();

    rig.store.evictAll();
    rig.store.closeAllTensors();

    assertThat(rig.store.statistics().host().storedBytes()).isEqualTo(4 * KIB);
  }

  @Test
  void blocksMoveThroughRoomForOneAndAreKeptWhenThereIsNone() {
    Chats wide = new Chats(rig, 64);
    BlockSequence first = wide.of(counting(0, 64));
    BlockSequence second = wide.of();
    List<Buffer> filling = new ArrayList<>();
    assertThatThrownBy(
            () -> {
              while (true) {
                filling.add(rig.scope.buffer(BLOCK_BYTES, rig.stream));
              }
            })
        .isInstanceOf(OutOfBudgetException.class);

    assertThatThrownBy(() -> wide.append(second, counting(100, 8)))
        .isInstanceOf(OutOfBudgetException.class);
    assertThat(second.size()).isZero();
    assertThat(first.isResident()).isTrue();

    filling.removeLast().close();
    wide.assertHolds(wide.append(second, counting(100, 8)), counting(100, 8));
    wide.assertHolds(first, counting(0, 64));
  }

  @Test
  void poolThatLeavesNoRoomForABlockSaysWhatItNeeds() {
    pool.close();

    assertThatThrownBy(() -> rig.scope.blockPool("all", ElementType.INT8, Shape.of(300 * KIB), 3))
        .isInstanceOf(OutOfBudgetException.class)
        .hasMessageContainingAll(
            "block pool 'all' needs 900 KiB", "300.02 KiB beside", "fewer slots");
    assertThat(rig.scope.statistics().liveBytes()).isZero();
  }

  @Test
  void truncatingFreesWhatNoForkHas() {
    BlockSequence chat = chats.of(1, 2, 3);
    BlockSequence fork = chat.fork();
    chats.append(chat, 4);

    chat.truncate(1);

    assertThat(pool.statistics().blocks()).isEqualTo(3);
    chats.assertHolds(chats.append(chat, 5), 1, 5);
    chats.assertHolds(fork, 1, 2, 3);
  }

  @Test
  void nothingClosesUnderAnOpenLease() {
    BlockSequence chat = chats.of(1, 2);
    List<Runnable> closings =
        List.of(
            () -> chat.truncate(0),
            chat::close,
            pool::close,
            rig.scope::close,
            rig.headroom::close);

    try (BlockLease _ = chats.reading(chat)) {
      for (Runnable closing : closings) {
        assertThatIllegalStateException()
            .isThrownBy(closing::run)
            .withMessageContaining("has a lease on the sequence 1 of block pool 'kv'");
      }
    }

    chats.assertHolds(chat, 1, 2);
  }

  @Test
  void scopeThatCannotCloseKeepsItsPoolAndOneThatCanFreesIt() {
    BlockSequence chat = chats.of(1, 2);
    chats.crowdOut();
    try (Lease _ = rig.store.lease(rig.stream).read(rig.zeros(rig.scope, 1)).acquire()) {
      assertThatIllegalStateException().isThrownBy(rig.scope::close);
    }
    chats.assertHolds(chat, 1, 2);

    rig.scope.close();

    assertThat(rig.store.statistics().tensorBytes()).isZero();
    assertThat(rig.scope.statistics().liveBytes()).isZero();
    assertThatIllegalStateException().isThrownBy(pool::newSequence).withMessageContaining("closed");
  }

  @Test
  void abortingTheScopeClosesALeaseThatWasLeftOpen() {
    chats.of(counting(0, 8));
    BlockLease lease = chats.reading(chats.of(1, 2));

    rig.scope.abort(Duration.ZERO);

    assertThatIllegalStateException().isThrownBy(lease::slots);
    assertThat(rig.store.statistics().tensorBytes()).isZero();
    assertThat(rig.scope.statistics().liveBytes()).isZero();
  }

  @Test
  void poolKeepsItsScopeFromMoving() {
    chats.of(1);
    chats.crowdOut();
    try (Headroom other = Rig.runtime(MIB).open()) {
      assertThat(rig.headroom.moveTo(other, Duration.ZERO).obstacles())
          .singleElement()
          .asString()
          .contains("block pool");

      pool.close();

      assertThat(rig.headroom.moveTo(other, Caller.LIMIT).isComplete()).isTrue();
    }
  }

  @Test
  void misuseIsRefusedAndChangesNothing() {
    BlockSequence chat = chats.of(1);
    BlockSequence foreign = new Chats(rig, 1).of();
    BlockSequence closed = chats.of();
    closed.close();
    BlockRequest request = pool.lease(rig.stream);

    assertThatIllegalArgumentException().isThrownBy(() -> request.read(foreign));
    assertThatIllegalArgumentException().isThrownBy(() -> request.append(chat, -1));
    assertThatIllegalArgumentException().isThrownBy(() -> new Chats(rig, 0));
    assertThatIllegalArgumentException()
        .isThrownBy(
            () ->
                rig.scope
                    .with(TensorOptions.defaults().withReadOnly(true))
                    .blockPool("frozen", ElementType.INT8, Shape.of(1), 1));
    assertThatIndexOutOfBoundsException().isThrownBy(() -> chats.add(chat, 1, 0));
    assertThatIndexOutOfBoundsException().isThrownBy(() -> chat.truncate(2));
    assertThatIllegalStateException().isThrownBy(() -> chats.reading(chat, closed));
    try (BlockLease lease = request.update(chat, 0, 1).acquire()) {
      assertThatIllegalArgumentException().isThrownBy(() -> lease.table(closed));
      assertThatIllegalStateException().isThrownBy(chat::fork);
    }
    chats.assertHolds(chat, 1);
  }
}
