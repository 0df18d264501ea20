package dev.headroom.pool;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The pool through the exported API, with real bytes and real threads. */
@Timeout(120)
class HostPoolTest {
  private static final int MIB = 1 << 20;

  private static Headroom.Builder host(int mebibytes) {
    return Headroom.builder().backend("host").deviceBudget(ByteSize.ofMebibytes(mebibytes));
  }

  static List<String> placements() {
    return Placement.all().stream().map(Placement::name).toList();
  }

  @ParameterizedTest
  @MethodSource("placements")
  void zeroedMeansZeroedOnEveryPath(String placement) {
    try (Headroom headroom = host(2).placement(placement).open()) {
      Scope scope = headroom.newScope("test");
      DeviceStream first = headroom.device().newStream();
      DeviceStream second = headroom.device().newStream();
      // Cached, split, merged, freshly allocated, and taken from another stream.
      for (int size : new int[] {4096, 4096, 100_001, 50_000, 150_000, MIB, 3 * MIB / 2}) {
        for (DeviceStream stream : List.of(first, first, second)) {
          try (Buffer plain = scope.zeroedBuffer(size, stream);
              Buffer aligned = scope.zeroedBuffer(100, 4096, stream)) {
            assertThat(Host.segment(aligned, stream).address() % 4096).isZero();
            for (Buffer buffer : List.of(plain, aligned)) {
              MemorySegment bytes = Host.segment(buffer, stream);
              stream.synchronize();
              assertThat(Arrays.equals(bytes.toArray(JAVA_BYTE), new byte[(int) bytes.byteSize()]))
                  .isTrue();
              Host.launch(stream, () -> bytes.fill((byte) 1));
            }
          }
        }
      }
    }
  }

  @Test
  void threadsThatShareATightBudgetNeverSeeEachOthersBytes() throws Exception {
    try (Headroom headroom = host(24).open();
        ExecutorService threads = Executors.newFixedThreadPool(3)) {
      Scope scope = headroom.newScope("shared");
      List<Callable<Integer>> jobs =
          IntStream.rangeClosed(1, 3)
              .<Callable<Integer>>mapToObj(mark -> () -> churn(headroom, scope, (byte) mark))
              .toList();
      for (Future<Integer> damaged : threads.invokeAll(jobs)) {
        assertThat(damaged.get()).isZero();
      }
      assertThat(scope.statistics().frees()).isEqualTo(3 * 20_000);
      headroom.pool().clear();
      assertThat(headroom.pool().statistics().reservedBytes()).isZero();
    }
  }

  private static int churn(Headroom headroom, Scope scope, byte mark) {
    Random random = new Random(mark);
    DeviceStream stream = headroom.device().newStream();
    List<Buffer> held = new ArrayList<>();
    int damaged = 0;
    for (int made = 0; made < 20_000 || !held.isEmpty(); ) {
      if (made < 20_000 && held.size() < 8) {
        held.add(scope.buffer(1 + random.nextInt(1 << (8 + random.nextInt(11))), stream));
        MemorySegment bytes = Host.segment(held.getLast(), stream);
        bytes.set(JAVA_BYTE, 0, mark);
        bytes.set(JAVA_BYTE, bytes.byteSize() - 1, mark);
        if (++made % 500 == 0) {
          headroom.pool().clear();
        }
      } else {
        try (Buffer buffer = held.remove(random.nextInt(held.size()))) {
          MemorySegment bytes = Host.segment(buffer, stream);
          boolean whole =
              bytes.get(JAVA_BYTE, 0) == mark && bytes.get(JAVA_BYTE, bytes.byteSize() - 1) == mark;
          damaged += whole ? 0 : 1;
        }
      }
    }
    return damaged;
  }

  @Test
  void aTensorThatSlidesOverItselfKeepsItsBytesAndIsNotEvicted() {
    try (Headroom headroom = host(8).open()) {
      Scope scope = headroom.newScope("test");
      DeviceStream stream = headroom.device().newStream();
      scope.buffer(8 * MIB, stream).close();
      Tensor below = filled(scope, "below", new byte[MIB], stream);
      byte[] contents = new byte[5 * MIB];
      new Random(1).nextBytes(contents);
      Tensor middle = filled(scope, "middle", contents, stream);
      below.close();

      filled(scope, "new", new byte[3 * MIB], stream);

      byte[] read = new byte[contents.length];
      headroom.store().copyOut(middle, Sink.of(read)).join();
      assertThat(Arrays.equals(read, contents)).isTrue();
      assertThat(headroom.pool().statistics().compactedBytes()).isEqualTo(5 * MIB);
      assertThat(headroom.store().isResident(middle)).isTrue();
    }
  }

  private static Tensor filled(Scope scope, String name, byte[] contents, DeviceStream stream) {
    Tensor tensor = scope.tensor(name, ElementType.FLOAT32, Shape.of(contents.length / 4));
    try (Lease lease = scope.store().lease(stream).write(tensor).acquire()) {
      MemorySegment bytes = Host.segment(lease, tensor);
      Host.launch(stream, () -> bytes.copyFrom(MemorySegment.ofArray(contents)));
    }
    return tensor;
  }
}
