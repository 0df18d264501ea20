package dev.headroom;

import static dev.headroom.MinimalDevice.LARGEST_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The pool and the store assume no capability. */
class MinimalDeviceTest {
  private final MinimalDevice device = new MinimalDevice();
  private Headroom headroom;
  private Store store;
  private Scope scope;
  private DeviceStream stream;

  private void open(long budgetBytes, String eviction) {
    headroom =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(budgetBytes))
            .hostBudget(ByteSize.ofMebibytes(16))
            .eviction(eviction)
            .open();
    store = headroom.store();
    scope = headroom.newScope("test");
    stream = device.newStream();
  }

  @AfterEach
  void everythingGoesBack() {
    try (device) {
      headroom.close();
      assertThat(device.liveBytes).hasValue(0);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 3, 4, 5, 6, 7})
  void anyRangesKeepTheirContentsWithinTheBudget(int seed) {
    long budget = 200_000;
    open(budget, seed % 2 == 0 ? "lru" : "schedule");
    SplittableRandom random = new SplittableRandom(seed);
    List<DeviceStream> streams = List.of(stream, device.newStream());
    List<Tensor> tensors = new ArrayList<>();
    List<byte[]> model = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      model.add(new byte[new int[] {0, 1, 4096, 30_000, 60_000}[i % 5]]);
      tensors.add(tensor("t" + i, model.getLast().length));
    }
    for (int step = 0; step < 500; step++) {
      int which = random.nextInt(tensors.size());
      byte[] whole = model.get(which);
      boolean all = random.nextBoolean();
      int from = all ? 0 : random.nextInt(whole.length + 1);
      int to = all ? whole.length : random.nextInt(from, whole.length + 1);
      Tensor part = tensors.get(which).range(from, to - from);
      DeviceStream on = streams.get(random.nextInt(2));
      switch (random.nextInt(6)) {
        case 0, 1 -> {
          // Overlapping reads, which a device that slices serves from one block.
          try (Lease lease = store.lease(on).read(part, tensors.get(which)).acquire()) {
            assertContents(on, lease.memory(part), Arrays.copyOfRange(whole, from, to));
            assertContents(on, lease.memory(tensors.get(which)), whole);
          }
        }
        case 2, 3 -> {
          try (Lease lease = store.lease(on).update(part).acquire()) {
            device.fill(on, lease.memory(part), 0, (to - from) / 2, (byte) step);
          }
          Arrays.fill(whole, from, from + (to - from) / 2, (byte) step);
        }
        case 4 -> store.prefetch(List.of(part));
        default -> {
          try (Buffer buffer = scope.zeroedBuffer(to - from, on)) {
            assertContents(on, buffer.memory(on), new byte[to - from]);
          }
        }
      }
    }
    for (int i = 0; i < tensors.size(); i++) {
      byte[] actual = new byte[model.get(i).length];
      store.copyOut(tensors.get(i), Sink.of(actual)).join();
      assertThat(Arrays.mismatch(actual, model.get(i))).isNegative();
    }
    assertThat(device.peakBytes).hasValueBetween(budget / 2, budget);
    assertThat(headroom.pool().statistics().reservedBytes()).isEqualTo(device.liveBytes.get());
  }

  @Test
  void theBudgetThatAnErrorNamesCoversTheHeaders() {
    open(8192, "lru");
    Tensor[] pair = {tensor("a", 4096), tensor("b", 4096)};
    long sufficient =
        catchThrowableOfType(OutOfBudgetException.class, store.lease(stream).read(pair)::acquire)
            .sufficientBytes()
            .orElseThrow();
    headroom.pool().setBudget(new ByteSize(sufficient));
    store.lease(stream).read(pair).acquire().close();
    assertThat(device.peakBytes).hasValueBetween(2 * device.roundedSize(4096), sufficient);
  }

  @Test
  void aTensorPastTheLargestBufferIsRefusedWholeAndWorksInTiles() {
    open(8 * LARGEST_BYTES, "lru");
    Tensor large = tensor("large", 2 * LARGEST_BYTES);
    assertThatExceptionOfType(HeadroomException.class)
        .isThrownBy(store.lease(stream).read(large)::acquire)
        .withMessageContaining("largest");
    Tensor tile = large.range(LARGEST_BYTES, LARGEST_BYTES);
    try (Lease lease = store.lease(stream).write(tile).acquire()) {
      device.fill(stream, lease.memory(tile), 0, LARGEST_BYTES, (byte) 7);
    }
    byte[] seam = new byte[2];
    store.copyOut(large, LARGEST_BYTES - 1, Sink.of(seam)).join();
    assertThat(seam).containsExactly(0, 7);
  }

  private Tensor tensor(String name, long byteSize) {
    return scope.tensor(name, ElementType.UINT8, Shape.of(byteSize));
  }

  private void assertContents(DeviceStream on, DeviceMemory memory, byte[] expected) {
    assertThat(memory.byteSize()).isEqualTo(expected.length);
    MemorySegment seen = Arena.ofAuto().allocate(expected.length).fill((byte) -1);
    device.download(on, memory, 0, seen);
    on.synchronize();
    assertThat(Arrays.mismatch(seen.toArray(ValueLayout.JAVA_BYTE), expected)).isNegative();
  }
}
