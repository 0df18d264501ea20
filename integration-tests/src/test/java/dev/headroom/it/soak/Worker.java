package dev.headroom.it.soak;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.it.soak.Item.Part;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.store.HostLease;
import dev.headroom.store.Region;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import dev.headroom.store.WritableSource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;

/** The random operations of one thread. Whatever one of them reads, it verifies. */
final class Worker {
  /** Of all threads, these come to about one and a half times the device budget. */
  private static final int TENSORS = 72;

  private static final int BUFFERS = 6;
  private static final int OPERATIONS_IN_A_ROUND = 16;

  private record Filled(Buffer buffer, Contents contents) {}

  private final Workload workload;
  private final Headroom headroom;
  private final Store store;
  private final RandomGenerator random;
  private final boolean keepsItsStream;
  private final Scope scope;
  private final Path model;
  private final List<Item> items = new ArrayList<>();
  private final List<Filled> buffers = new ArrayList<>();
  private final byte[] copied = new byte[Workload.MOST_ROWS * Workload.MOST_ROW_BYTES];
  private DeviceStream stream;
  private Contents saved;
  private final Path updatedFile;
  private Item updated;

  Worker(Workload workload, RandomGenerator random, boolean keepsItsStream) {
    this.workload = workload;
    this.random = random;
    this.keepsItsStream = keepsItsStream;
    headroom = workload.headroom;
    store = headroom.store();
    scope = headroom.newScope(workload.newName("worker"));
    model = workload.folder.resolve(workload.newName("model") + ".safetensors");
    stream = headroom.device().newStream();
    for (int i = 0; i < TENSORS; i++) {
      items.add(workload.newItem(scope, random));
    }
    for (int i = 0; i < BUFFERS; i++) {
      buffers.add(newBuffer(scope));
    }
    items.forEach(item -> read(item.whole()));
    save();
    updatedFile = workload.folder.resolve(workload.newName("updated"));
    Contents first = Contents.random(random, Workload.MOST_ROWS, Workload.MOST_ROW_BYTES);
    first.writeTo(MemorySegment.ofArray(copied));
    try {
      Files.write(updatedFile, copied);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    updated = openUpdated(first);
  }

  void round() {
    for (int i = 0; i < OPERATIONS_IN_A_ROUND; i++) {
      operate();
    }
    stream.synchronize();
    workload.operations.add(OPERATIONS_IN_A_ROUND);
  }

  void finish() {
    items.forEach(item -> read(item.whole()));
    workload.shared.forEach(item -> read(item.whole()));
    buffers.forEach(this::verify);
    stream.synchronize();
    scope.close();
    verifyFile();
    stream.close();
  }

  private void operate() {
    switch (random.nextInt(21)) {
      case 0, 1, 2, 3 -> read(any(items).anyPart(random));
      case 4, 5, 6 -> change(any(items).anyPart(random));
      case 7 -> read(any(workload.shared).anyPart(random));
      case 8 -> change(any(workload.shared).anyPart(random));
      case 9, 10 -> leaseSeveral();
      case 11 -> leaseOnHost(any(random.nextBoolean() ? items : workload.shared).anyPart(random));
      case 12 -> copy(any(items).anyPart(random));
      case 13, 14 -> replaceBuffer();
      case 15, 16 -> replaceTensor();
      case 17 -> steer();
      case 18 -> useShortScope();
      case 19 -> change(updated.anyPart(random));
      default -> operateRarely();
    }
  }

  private void operateRarely() {
    switch (random.nextInt(32)) {
      case 0, 1, 2, 3 -> onShortThread(Thread.ofPlatform());
      case 4, 5, 6, 7 -> onShortThread(Thread.ofVirtual());
      case 8, 9, 10, 11 -> onShortStream();
      case 12, 13 -> replaceStream();
      case 14, 15, 16, 17 -> repeatPasses();
      case 18, 19, 20, 21 -> openSaved();
      case 22 -> save();
      case 23, 24 -> beRefused();
      case 25 -> useLargeBuffer();
      case 26 -> headroom.diagnostics().held();
      case 27 -> flushOrReopen();
      case 28 -> useRegion();
      default -> headroom.diagnostics().mark(workload.newName("mark"));
    }
  }

  private void read(Part part) {
    try (Lease lease = store.lease(stream).read(part.view()).acquire()) {
      launchVerify(Host.segment(lease, part.view()), part.expected(), part.view().name());
    }
  }

  private void change(Part part) {
    if (!part.item().writable) {
      read(part);
    } else if (random.nextBoolean()) {
      try (Lease lease = store.lease(stream).write(part.view()).acquire()) {
        launchWrite(Host.segment(lease, part.view()), part.renew(random));
      }
    } else {
      try (Lease lease = store.lease(stream).update(part.view()).acquire()) {
        MemorySegment bytes = Host.segment(lease, part.view());
        launchVerify(bytes, part.expected(), part.view().name());
        launchWrite(bytes, part.renew(random));
      }
    }
  }

  private void leaseSeveral() {
    List<Part> parts =
        List.of(any(items).whole(), any(items).whole(), any(workload.shared).anyPart(random));
    try (Lease lease =
        store.lease(stream).read(parts.stream().map(Part::view).toList()).acquire()) {
      for (Part part : parts) {
        launchVerify(Host.segment(lease, part.view()), part.expected(), part.view().name());
      }
    }
  }

  private void leaseOnHost(Part part) {
    Tensor view = part.view();
    boolean changes = part.item().writable && random.nextBoolean();
    try (HostLease lease =
        (changes ? store.leaseOnHost().update(view) : store.leaseOnHost().read(view)).acquire()) {
      verify(lease.segment(view), part.expected(), view.name());
      if (changes) {
        part.renew(random).writeTo(lease.segment(view));
      }
    }
  }

  private void copy(Part part) {
    MemorySegment bytes = MemorySegment.ofArray(copied).asSlice(0, part.view().byteSize());
    Contents expected = part.expected();
    CompletableFuture<Void> out = store.copyOut(part.view(), Sink.of(bytes));
    if (part.item().writable && random.nextBoolean()) {
      store.copyIn(Workload.sourceOf(part.renew(random)), part.view()).join();
    }
    out.join();
    verify(bytes, expected, part.view().name());
  }

  private void replaceBuffer() {
    Filled old = buffers.remove(random.nextInt(BUFFERS));
    verify(old);
    old.buffer().close();
    buffers.add(newBuffer(scope));
  }

  private void useLargeBuffer() {
    Filled large =
        fill(
            scope.buffer(
                random.nextInt(1 << 18, Workload.LARGEST_BUFFER_BYTES / Float.BYTES)
                    * (long) Float.BYTES,
                stream));
    verify(large);
    large.buffer().close();
  }

  private Filled newBuffer(Scope owner) {
    long byteSize = (long) Float.BYTES * random.nextInt(1, 4 << random.nextInt(6, 13));
    return fill(
        switch (random.nextInt(4)) {
          case 0 -> owner.zeroedBuffer(byteSize, stream);
          case 1 -> owner.buffer(byteSize, 4096, stream);
          default -> owner.buffer(byteSize, stream);
        });
  }

  private Filled fill(Buffer buffer) {
    Contents contents = Contents.random(random, 1, (int) buffer.byteSize());
    launchWrite(Host.segment(buffer, stream), contents);
    return new Filled(buffer, contents);
  }

  private void replaceTensor() {
    items.remove(random.nextInt(TENSORS)).tensor.close();
    items.add(workload.newItem(scope, random));
    read(items.getLast().whole());
  }

  private void steer() {
    Tensor tensor = any(items).tensor;
    switch (random.nextInt(6)) {
      case 0 -> store.prefetch(List.of(tensor, any(items).tensor));
      case 1 -> store.writeBack(List.of(tensor));
      case 2 -> store.evict(tensor);
      case 3 -> store.spill(tensor).join();
      case 4 -> store.group(List.of(tensor, any(items).tensor));
      default -> scope.alias(workload.newName("alias"), tensor).close();
    }
  }

  /** As for a request to a server. Closing the scope frees its tensor and its share. */
  private void useShortScope() {
    String name = workload.newName("request");
    try (Scope request =
        random.nextBoolean()
            ? headroom.newScope(name)
            : headroom.newScopeWithTotalLimit(name, ByteSize.parse("2MiB"))) {
      Item item = workload.newItem(request, random);
      Filled filled = newBuffer(request);
      change(item.anyPart(random));
      read(item.whole());
      verify(filled);
      filled.buffer().close();
      Filled lasting = any(buffers);
      verify(new Filled(request.share(lasting.buffer()), lasting.contents()));
    }
  }

  private void onShortThread(Thread.Builder kind) {
    CompletableFuture.runAsync(
            () -> {
              replaceBuffer();
              useShortScope();
              copy(any(items).whole());
            },
            kind::start)
        .join();
  }

  private void onShortStream() {
    DeviceStream usual = stream;
    try (DeviceStream other = headroom.device().newStream()) {
      stream = other;
      replaceBuffer();
      change(any(items).anyPart(random));
      other.synchronize();
    } finally {
      stream = usual;
    }
  }

  private void replaceStream() {
    if (!keepsItsStream) {
      stream.synchronize();
      stream.close();
      stream = headroom.device().newStream();
    }
  }

  /** Gives the eviction policy an order to learn, and so something to prefetch. */
  private void repeatPasses() {
    int first = random.nextInt(TENSORS - 5);
    for (int pass = 0; pass < 3; pass++) {
      items.subList(first, first + 5).forEach(item -> read(item.whole()));
    }
  }

  private void save() {
    Part part = any(items).whole();
    saved = part.expected();
    Safetensors.saver(store).save(model, Map.of(workload.newName("weight"), part.view()));
  }

  private void openSaved() {
    try (Scope opened = headroom.newScope(workload.newName("opened"))) {
      for (Tensor tensor : Safetensors.open(model, opened).values()) {
        read(new Item(tensor, saved, true).anyPart(random));
      }
    }
  }

  private Item openUpdated(Contents contents) {
    Shape shape = Shape.of(contents.rowCount(), contents.rowBytes() / Float.BYTES);
    WritableSource file = WritableSource.ofFile(updatedFile, 0, contents.byteSize());
    return new Item(
        scope.writableTensor(workload.newName("updated"), ElementType.FLOAT32, shape, file),
        contents,
        true);
  }

  private void flushOrReopen() {
    if (random.nextBoolean()) {
      store.flush(updated.tensor).join();
    } else {
      updated.tensor.close();
      updated = openUpdated(updated.whole().expected());
    }
    verifyFile();
  }

  private void verifyFile() {
    try {
      verify(
          MemorySegment.ofArray(Files.readAllBytes(updatedFile)),
          updated.whole().expected(),
          "a writable file");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void useRegion() {
    Contents contents = Contents.random(random, Workload.MOST_ROWS, Workload.MOST_ROW_BYTES);
    Store engines = workload.engines.store();
    try (Scope own = workload.engines.newScope(workload.newName("engine"));
        DeviceStream on = workload.engines.device().newStream()) {
      Region region = own.region(workload.newName("region"));
      MemorySegment bytes;
      try (var _ = engines.lease(on).update(region).acquire()) {
        bytes = Host.segment(region.memory(region.allocate(contents.byteSize())));
        Host.launch(on, () -> contents.writeTo(bytes));
      }
      region.evict();
      try (var _ = engines.lease(on).read(region).acquire()) {
        on.synchronize();
        verify(bytes, contents, region.name());
      }
    }
  }

  private void beRefused() {
    Shape shape = Shape.of(Workload.DEVICE_BUDGET.bytes() + 1);
    try (Tensor huge = scope.tensor(workload.newName("huge"), ElementType.UINT8, shape)) {
      store.lease(stream).read(huge).acquire().close();
    } catch (OutOfBudgetException _) {
      return;
    }
    throw new AssertionError("A lease of more than the budget was granted");
  }

  private void verify(Filled filled) {
    launchVerify(Host.segment(filled.buffer(), stream), filled.contents(), "a buffer");
  }

  private void launchWrite(MemorySegment bytes, Contents contents) {
    Host.launch(stream, () -> contents.writeTo(bytes));
  }

  /** A mismatch fails the stream, which the end of the round reports. */
  private void launchVerify(MemorySegment bytes, Contents expected, String subject) {
    Host.launch(stream, () -> verify(bytes, expected, subject));
  }

  private void verify(MemorySegment bytes, Contents expected, String subject) {
    expected.verify(bytes, subject);
    workload.verifiedBytes.add(expected.byteSize());
  }

  /** Mostly one of the first few, so that leases find their tensors as well as miss them. */
  private <T> T any(List<T> choices) {
    int among = random.nextInt(4) == 0 ? choices.size() : choices.size() / 4;
    return choices.get(random.nextInt(among));
  }
}
