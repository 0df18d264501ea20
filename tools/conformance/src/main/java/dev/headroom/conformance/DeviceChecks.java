package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;
import static dev.headroom.conformance.Expect.expectIllegalArgument;
import static dev.headroom.conformance.Expect.expectIllegalState;
import static dev.headroom.conformance.Expect.expectThrows;

import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** {@link Backend} and {@link Device}. */
final class DeviceChecks {
  private DeviceChecks() {}

  static List<Check> all() {
    return List.of(
        new Check("backend: describes its devices", DeviceChecks::describes),
        new Check("backend: refuses a missing device and an unknown option", DeviceChecks::refuses),
        new Check("device: may be open twice", DeviceChecks::opensTwice),
        new Check("device: any thread may use it", DeviceChecks::anyThread),
        new Check("device: several threads may use it at once", DeviceChecks::manyThreads),
        new Check("device: closing waits for its streams", DeviceChecks::closeWaits),
        new Check("device: closing closes what is still open", DeviceChecks::closeCloses));
  }

  private static void describes(Rig rig) {
    String name = rig.backend.name();
    expect(
        !name.isBlank() && name.equals(name.toLowerCase(Locale.ROOT)),
        "'%s' is not a lower-case name",
        name);
    List<DeviceInfo> devices = rig.backend.availability().devices();
    for (int i = 0; i < devices.size(); i++) {
      DeviceInfo info = devices.get(i);
      expect(info.index() == i, "position %d holds %s", i, info);
      expect(info.backend().equals(name), "%s names another backend than %s", info, name);
      expect(!info.name().isBlank() && info.totalBytes() > 0, "%s has no name or no size", info);
    }
    expect(devices.equals(rig.backend.availability().devices()), "a second probe differs");
    DeviceInfo opened = rig.device.info();
    expect(opened.equals(devices.get(rig.index)), "the open device, %s, is not as listed", opened);
    expect(rig.stream.device().equals(rig.device), "a stream names another device");
  }

  private static void refuses(Rig rig) {
    for (int index : new int[] {-1, rig.backend.availability().devices().size()}) {
      expectThrows(
          BackendUnavailableException.class,
          "opening device " + index,
          () -> rig.backend.open(index).close());
    }
    expectIllegalArgument(
        "an unknown option", () -> rig.backend.withOptions(Map.of("no-such-option", "1")));
    expect(
        rig.backend.withOptions(Map.of()).name().equals(rig.backend.name()),
        "withOptions changed the name");
  }

  private static void opensTwice(Rig rig) {
    byte[] contents = Bytes.random(5000, 2);
    DeviceMemory memory = rig.memory(contents);
    Rig second = rig.open(rig.index);
    second.expectWorking("on a second opening");
    second.device.close();
    second.device.close();
    rig.expectContents("memory after another opening was closed", memory, 0, contents);
    rig.expectWorking("after another opening was closed");
  }

  /** Drivers with a current context fail on a thread's first call, so each call gets a new one. */
  private static void anyThread(Rig rig) {
    byte[] contents = Bytes.random(4096, 3);
    DeviceStream stream = elsewhere(rig.device::newStream);
    DeviceEvent event = elsewhere(rig.device::newEvent);
    DeviceMemory memory = elsewhere(() -> rig.allocator.allocate(8192));
    PinnedMemory pinned = elsewhere(() -> rig.allocator.allocatePinned(8192));
    MemorySegment back = pinned.segment().asSlice(4096).fill((byte) 0);
    Stream.<Runnable>of(
            rig::freeBytes,
            () -> Bytes.put(contents, pinned.segment()),
            () -> rig.transfer.fill(stream, memory, 0, 8192, (byte) 1),
            () -> rig.transfer.upload(stream, pinned.segment().asSlice(0, 4096), memory, 0),
            () -> rig.transfer.copy(stream, memory, 0, memory, 4096, 4096),
            () -> event.record(stream),
            () -> rig.stream.waitFor(event),
            () -> rig.transfer.download(rig.stream, memory, 4096, back),
            () -> Rig.poll(event),
            event::synchronize,
            rig.stream::synchronize,
            () -> Bytes.expectEqual("a round trip over many threads", contents, back),
            event::close,
            stream::close,
            memory::close,
            pinned::close,
            rig.device::close)
        .forEach(step -> Rig.concurrently(List.of(step)));
  }

  private static <T> T elsewhere(Supplier<T> call) {
    List<T> made = new ArrayList<>();
    Rig.concurrently(List.of(() -> made.add(call.get())));
    return made.getFirst();
  }

  private static void manyThreads(Rig rig) {
    Rig.concurrently(
        IntStream.range(0, 4).<Runnable>mapToObj(seed -> () -> roundTrips(rig, seed)).toList());
  }

  private static void roundTrips(Rig rig, int seed) {
    int size = 3000;
    try (DeviceStream own = rig.device.newStream();
        PinnedMemory source = rig.allocator.allocatePinned(size);
        PinnedMemory target = rig.allocator.allocatePinned(size)) {
      for (int round = 0; round < 25; round++) {
        byte[] contents = Bytes.random(size, seed * 100L + round);
        DeviceMemory memory = rig.allocator.allocate(size);
        try (DeviceEvent event = rig.device.newEvent()) {
          rig.transfer.upload(rig.stream, Bytes.put(contents, source.segment()), memory, 0);
          event.record(rig.stream);
          own.waitFor(event);
        }
        rig.transfer.download(own, memory, 0, target.segment());
        own.synchronize();
        Bytes.expectEqual("a round trip through a shared stream", contents, target.segment());
        memory.close();
      }
    }
  }

  private static void closeWaits(Rig rig) {
    byte[] contents = Bytes.random(4096, 4);
    DeviceMemory memory = rig.memory(contents);
    // Pinned memory would be gone before it could be looked at.
    MemorySegment target = rig.pageable(contents.length);
    new Race.Delay(rig).enqueue(rig.stream, 50);
    rig.transfer.download(rig.stream, memory, 0, target);
    rig.device.close();
    Bytes.expectEqual("a download enqueued before the device was closed", contents, target);
  }

  private static void closeCloses(Rig rig) {
    DeviceInfo info = rig.device.info();
    DeviceMemory memory = rig.allocator.allocate(4096);
    PinnedMemory pinned = rig.allocator.allocatePinned(4096);
    rig.transfer.download(rig.stream, memory, 0, pinned.segment());
    DeviceEvent event = rig.recorded(rig.stream);
    rig.device.close();

    expect(rig.stream.isClosed(), "a stream is open after its device was closed");
    expect(rig.device.info().equals(info), "the closed device's description changed");
    expectIllegalState("a closed device's stream", rig.stream::synchronize);
    expectIllegalState("a closed device's event", event::synchronize);
    expectIllegalState("newStream on a closed device", rig.device::newStream);
    expectIllegalState("newEvent on a closed device", rig.device::newEvent);
    expectIllegalState("allocate on a closed device", () -> rig.allocator.allocate(1));
    expectIllegalState("allocatePinned on a closed device", () -> rig.allocator.allocatePinned(1));
    expectIllegalState(
        "a fill on a closed device", () -> rig.transfer.fill(rig.stream, memory, 0, 1, (byte) 0));
    MisuseChecks.expectFreed(pinned);

    event.close();
    rig.stream.close();
    memory.close();
    pinned.close();
    rig.device.close();
    rig.open(rig.index).expectWorking("after reopening");
  }
}
