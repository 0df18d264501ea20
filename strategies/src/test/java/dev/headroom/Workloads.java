package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.telemetry.log.EventLogReader;
import dev.headroom.telemetry.log.LogEvent;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** What the tests of diagnostics run. */
final class Workloads {
  static final long KIB = 1 << 10;
  static final long MIB = 1 << 20;

  private Workloads() {}

  static Headroom.Builder runtime(long deviceBytes) {
    return Headroom.builder()
        .backend(Host.backend())
        .deviceBudget(new ByteSize(deviceBytes))
        .hostBudget(new ByteSize(16 * MIB));
  }

  static Tensor tensor(Scope scope, String name, long byteSize) {
    return scope.tensor(name, ElementType.UINT8, Shape.of(byteSize));
  }

  /** Uses every tier, and most calls. It suits a device of 1 MiB and a host of 512 KiB. */
  static void mixed(Headroom headroom, int seed) {
    Random random = new Random(seed);
    Store store = headroom.store();
    Scope scope = headroom.newScope("work");
    List<DeviceStream> streams =
        List.of(headroom.device().newStream(), headroom.device().newStream());

    List<Tensor> tensors = new ArrayList<>();
    for (int i = 0; i < 24; i++) {
      tensors.add(tensor(scope, "t" + i, 1 + random.nextInt(160 << 10)));
    }
    for (int i = 0; i < 2; i++) {
      Tensor twin =
          scope.tensor("twin" + i, ElementType.UINT8, Shape.of(8192), Source.of(new byte[8192]));
      store.lease(streams.getFirst()).read(twin).acquire().close();
      tensors.add(twin);
    }
    for (int step = 0; step < 120; step++) {
      Tensor one = tensors.get(step % tensors.size());
      Tensor other = tensors.get(random.nextInt(tensors.size()));
      DeviceStream stream = streams.get(random.nextInt(2));
      switch (random.nextInt(12)) {
        case 0 -> store.prefetch(List.of(other));
        case 1 -> store.evict(other);
        case 2 -> store.leaseOnHost().read(other).acquire().close();
        case 3 -> store.copyOut(other, Sink.of(new byte[(int) other.byteSize()])).join();
        case 4 -> store.copyIn(Source.of(new byte[(int) other.byteSize()]), other).join();
        case 5 -> scope.zeroedBuffer(1 + random.nextInt(200 << 10), stream).close();
        default -> {}
      }
      try (Lease lease = store.lease(stream).update(one).read(other).acquire()) {
        DeviceMemory memory = lease.memory(one);
        headroom.device().transfer().fill(stream, memory, 0, memory.byteSize(), (byte) step);
      }
    }
  }

  /** In 1 MiB, all its tensors fit, but the last one only once another has moved. */
  static void compacting(Headroom headroom) {
    Scope scope = headroom.newScope("gaps");
    DeviceStream stream = headroom.device().newStream();
    scope.buffer(MIB - 16 * KIB, stream).close();
    List<Tensor> row =
        IntStream.range(0, 12).mapToObj(i -> tensor(scope, "r" + i, 64 * KIB)).toList();
    row.forEach(one -> headroom.store().lease(stream).update(one).acquire().close());
    IntStream.range(0, 6).forEach(i -> row.get(2 * i).close());
    try (Tensor wide = tensor(scope, "wide", 300 * KIB)) {
      headroom.store().lease(stream).update(wide).acquire().close();
    }
    row.forEach(Tensor::close);
  }

  /** Uses a prefetch on a device with room, which {@link #mixed} does only if its timing allows. */
  static void prefetching(Headroom headroom) {
    Store store = headroom.store();
    try (Tensor early = tensor(headroom.newScope("ahead"), "early", KIB)) {
      store.leaseOnHost().write(early).acquire().close();
      store.prefetch(List.of(early));
      store.lease(headroom.device().newStream()).read(early).acquire().close();
    }
  }

  static List<LogEvent> read(Path log) {
    List<LogEvent> events = new ArrayList<>();
    try (EventLogReader reader = EventLogReader.open(log)) {
      for (LogEvent event = reader.next(); event != null; event = reader.next()) {
        events.add(event);
      }
      assertThat(reader.note()).isEmpty();
    }
    return events;
  }

  static <E> List<E> only(Class<E> kind, List<LogEvent> events) {
    return events.stream().filter(kind::isInstance).map(kind::cast).toList();
  }
}
