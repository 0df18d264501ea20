package dev.headroom.store.internal;

import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.codec.Codec;
import dev.headroom.pool.internal.FixedRange;
import dev.headroom.pool.internal.Handover;
import dev.headroom.space.Ledger;
import dev.headroom.store.Region;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.WritableSource;
import dev.headroom.store.admit.Core;
import dev.headroom.store.admit.Monitor;
import dev.headroom.store.admit.RegionMemory;
import dev.headroom.store.table.Encoding;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Item;
import dev.headroom.store.table.Owner;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Held;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tensors of one scope: their names, their limits, and their end. */
public final class TensorScope {
  private static final System.Logger LOG = DeferredLog.of(TensorScope.class);

  /** Changed by a {@link Departure}, under the locks of both stores. */
  volatile TensorStore store;

  private volatile Owner owner;

  /** Completes once the departure that is copying its tensors has ended. */
  private @Nullable CompletableFuture<Void> frozenUntil;

  private final String name;
  private final long nameHash;
  private final @Nullable Ledger limit;
  private final Map<String, StoredTensor> tensors = new LinkedHashMap<>();

  /** The tensors behind its block pools and regions, which no user can see, name or close. */
  private final Map<Entry, StoredTensor> hidden = new LinkedHashMap<>();

  private final Map<Entry, StoredRegion> regions = new ConcurrentHashMap<>();

  private boolean closed;

  TensorScope(TensorStore store, String name, @Nullable Ledger limit) {
    this.store = store;
    this.name = name;
    this.limit = limit;
    nameHash = Item.hash(0, name);
    owner = new Owner(store.recorder.scopeOpened(name));
  }

  /** What the reports of the store that it is in now call it. */
  public Subject subject() {
    return owner.subject();
  }

  Owner owner() {
    return owner;
  }

  /** Its open tensors, each once whatever its names. */
  public List<Holding> holdings() {
    try (var _ = enterToLook()) {
      return entries().stream()
          .<Holding>map(
              entry -> new Held(entry.subject(), entry.byteSize(), entry.description().origin()))
          .toList();
    }
  }

  public String name() {
    return name;
  }

  /** The store that it is in now. */
  public TensorStore store() {
    return store;
  }

  /** Creates a tensor of zeros, or one that a source backs. */
  public Tensor create(
      String tensorName,
      ElementType type,
      Shape shape,
      @Nullable Source source,
      TensorOptions options) {
    requireFitting(tensorName, type, shape, source);
    try (var _ = enter()) {
      return SourceUsers.admit(
          source,
          tensorName,
          false,
          () -> create(tensorName, type, shape, source, options, Entry.Description.FIXED, 0));
    }
  }

  /** Creates a tensor with no rows yet. */
  public Tensor createGrowable(
      String tensorName, ElementType type, Shape rowShape, long mostRows, TensorOptions options) {
    long[] dimensions =
        LongStream.concat(LongStream.of(mostRows), Arrays.stream(rowShape.toArray())).toArray();
    if (type.byteSize(rowShape) == 0
        || type.byteSize(Shape.of(dimensions)) > Long.MAX_VALUE / 2
        || options.isReadOnly()) {
      throw new IllegalArgumentException(
          "Tensor '%s' cannot grow to %d rows of %s%s"
              .formatted(
                  tensorName,
                  mostRows,
                  rowShape,
                  options.isReadOnly() ? " among read-only tensors" : ""));
    }
    dimensions[0] = 0;
    try (var _ = enter()) {
      return create(tensorName, type, Shape.of(dimensions), null, options, mostRows, 0);
    }
  }

  /** Creates a tensor with another's contents. */
  public Tensor fork(String tensorName, Tensor tensor, TensorOptions options) {
    try (var _ = enter()) {
      TensorStore home = store;
      home.requireOpen();
      requireFree(tensorName);
      StoredTensor original = home.own(tensor);
      if (!original.isWhole()) {
        throw new IllegalArgumentException(
            "Only all of a tensor can be forked, not the %s; truncate the fork instead"
                .formatted(original));
      }
      Entry entry = original.entry();
      return home.core.forks.fork(
          original,
          () -> {
            home.requireOpen();
            Entry.Description was = entry.description();
            long mostRows = options.isReadOnly() ? Entry.Description.FIXED : was.mostRows();
            return create(
                tensorName, was.type(), was.shape(), null, unrounded(options), mostRows, 0);
          });
    }
  }

  /** Creates a tensor whose name is only for messages. */
  public Tensor createHidden(
      String tensorName,
      ElementType type,
      Shape shape,
      @Nullable Source source,
      TensorOptions options) {
    try (var _ = enter()) {
      requireOpen();
      Entry entry =
          newEntry(tensorName, type, shape, source, options, Entry.Description.FIXED, 0, false);
      StoredTensor tensor =
          new StoredTensor(this, entry, new AtomicInteger(1), tensorName, type, shape);
      hidden.put(entry, tensor);
      return tensor;
    }
  }

  public Region createRegion(String regionName, TensorOptions options) {
    if (options.isReadOnly()) {
      throw new IllegalArgumentException(
          "Region '%s' cannot be among read-only tensors; create it in the plain scope"
              .formatted(regionName));
    }
    TensorStore home = store;
    FixedRange range = FixedRange.reserve(home.pool);
    try (var _ = enter()) {
      home.requireDevice();
      requireOpen();
      Codec codec = home.settings().codecFor(options);
      TensorOptions exact =
          codec == null || codec.isLossless() ? options : options.withCodec("none");
      long granule = home.pool.lending.granuleBytes();
      Shape shape = Shape.of(0, granule);
      Entry entry =
          newEntry(
              regionName,
              ElementType.UINT8,
              shape,
              null,
              exact,
              range.byteSize() / granule,
              0,
              true);
      StoredTensor handle =
          new StoredTensor(this, entry, new AtomicInteger(1), regionName, ElementType.UINT8, shape);
      StoredRegion region = new StoredRegion(handle, new RegionMemory(home.core, handle, range));
      hidden.put(entry, handle);
      regions.put(entry, region);
      return region;
    } catch (RuntimeException e) {
      range.close();
      throw e;
    }
  }

  /** Needs no lock. */
  public boolean hasRegions() {
    return !regions.isEmpty();
  }

  List<StoredRegion> regions() {
    return List.copyOf(regions.values());
  }

  /** Closes the libraries that are attached to its regions, which comes before closing it. */
  public void closeLibraries() {
    if (hasRegions()) {
      try (var _ = enterToLook()) {
        requireNoLease();
      }
    }
    regions().forEach(StoredRegion::closeLibraries);
  }

  /** The same before aborting, which would take the memory from under one that is still running. */
  public void abortLibraries() {
    if (hasRegions()) {
      try (var _ = enter()) {
        closed = true;
      }
    }
    regions().forEach(StoredRegion::closeLibraries);
    regions().forEach(StoredRegion::awaitLibraries);
  }

  /** Creates a tensor whose source takes its changes. */
  public Tensor createWritable(
      String tensorName,
      ElementType type,
      Shape shape,
      WritableSource source,
      TensorOptions options) {
    requireFitting(tensorName, type, shape, source);
    if (options.isReadOnly()) {
      throw new IllegalArgumentException(
          "Tensor '%s' cannot be writable among read-only tensors; create it in the plain scope"
              .formatted(tensorName));
    }
    try (var _ = enter()) {
      TensorOptions plain = options.withCodec("none");
      StoredTensor tensor =
          SourceUsers.admit(
              source,
              tensorName,
              true,
              () -> create(tensorName, type, shape, source, plain, Entry.Description.FIXED, 0));
      store.core.table.setSink(tensor.entry(), source);
      return tensor;
    }
  }

  /** Makes a tensor of a buffer's memory, or returns empty if the pool cannot hand that over. */
  public Optional<Tensor> adopt(
      String tensorName, ElementType type, Shape shape, Handover buffer, TensorOptions options) {
    long byteSize = type.byteSize(shape);
    if (!buffer.canServe(byteSize)) {
      return Optional.empty();
    }
    try (var _ = enter()) {
      store.requireDevice();
      requireFree(tensorName);
      store.core.edits.makeRoomWithin(owner, byteSize);
      // The buffer's share of the scope's limit becomes the tensor's.
      StoredTensor tensor =
          create(
              tensorName, type, shape, null, unrounded(options), Entry.Description.FIXED, byteSize);
      try {
        store.core.edits.adopt(tensor.entry(), buffer.complete(byteSize));
      } catch (RuntimeException e) {
        tensors.remove(tensorName);
        store.core.close(tensor.entry());
        throw e;
      }
      return Optional.of(tensor);
    }
  }

  /** Makes a tensor of a copy of a buffer, and closes that. */
  public Tensor copyOf(
      String tensorName, ElementType type, Shape shape, Handover buffer, TensorOptions options) {
    StoredTensor tensor = (StoredTensor) create(tensorName, type, shape, null, unrounded(options));
    try {
      if (tensor.byteSize() > 0) {
        store.fill(tensor, buffer);
      }
    } catch (RuntimeException e) {
      tensor.close();
      throw e;
    }
    buffer.close();
    return tensor;
  }

  /** Contents that come in past the codec would otherwise change at their first eviction. */
  private TensorOptions unrounded(TensorOptions options) {
    Codec codec = store.settings().codecFor(options);
    return codec == null || codec.isLossless() || options.allowsLossyWrites()
        ? options
        : options.withCodec("none");
  }

  private static void requireFitting(
      String tensorName, ElementType type, Shape shape, @Nullable Source source) {
    long byteSize = type.byteSize(shape);
    if (source != null && source.byteSize() != byteSize) {
      throw new IllegalArgumentException(
          "Tensor '%s' of %s %s has %d bytes, but %s has %d"
              .formatted(tensorName, type, shape, byteSize, source, source.byteSize()));
    }
    if (source != null && source.isThreadConfined()) {
      throw new IllegalArgumentException(
          "Tensor '%s' cannot be backed by a source that only one thread may read; use copyIn"
              .formatted(tensorName));
    }
  }

  private StoredTensor create(
      String tensorName,
      ElementType type,
      Shape shape,
      @Nullable Source source,
      TensorOptions options,
      long mostRows,
      long paidBytes) {
    requireFree(tensorName);
    Entry entry = newEntry(tensorName, type, shape, source, options, mostRows, paidBytes, false);
    return add(entry, new AtomicInteger(), tensorName, type, shape);
  }

  private Entry newEntry(
      String tensorName,
      ElementType type,
      Shape shape,
      @Nullable Source source,
      TensorOptions options,
      long mostRows,
      long paidBytes,
      boolean isRegion) {
    long byteSize = type.byteSize(shape);
    Codec codec = store.settings().codecFor(options);
    Encoding encoding = codec != null && codec.supports(type) ? new Encoding(codec, type) : null;
    charge(tensorName, byteSize - paidBytes);
    Entry.Description description =
        new Entry.Description(
            type,
            shape,
            options.isReadOnly(),
            encoding == null ? null : encoding.name(),
            store.recorder.leaks.sample(),
            mostRows);
    return open(tensorName, description, encoding, source, isRegion);
  }

  /** Shortens one of its tensors. Under the lock. */
  void truncate(StoredTensor tensor, long rowCount) {
    Entry entry = tensor.entry();
    if (tensor != tensor.whole() || entry.sink() != null) {
      throw new IllegalArgumentException(
          "The %s cannot be truncated, since it %s"
              .formatted(
                  tensor, entry.sink() != null ? "has the size of " + entry.sink() : "is a view"));
    }
    store.core.edits.truncate(
        tensor,
        rowCount,
        () -> {
          if (tensor.shape().rank() > 0
              && (rowCount < 0 || rowCount > tensor.shape().dimension(0))) {
            throw new IndexOutOfBoundsException(
                "The %s has %d rows, so it cannot keep %d"
                    .formatted(tensor, tensor.shape().dimension(0), rowCount));
          }
          long kept = tensor.rows(0, rowCount).byteSize();
          return tensor.bytes(kept, tensor.byteSize() - kept);
        });
  }

  /** Counts more bytes of a tensor against its limit, or fewer. */
  void charge(String tensorName, long byteSize) {
    if (limit != null && byteSize < 0) {
      limit.credit(-byteSize);
    } else if (limit != null && !limit.tryCharge(byteSize)) {
      String what = "tensor '%s'".formatted(tensorName);
      throw store.recorder.efforts.refusal(
          store.pool.shortages.inScope(owner.id(), name, limit, what, byteSize), null);
    }
  }

  List<StoredTensor> namesOf(Entry entry) {
    return tensors.values().stream().filter(tensor -> tensor.entry() == entry).toList();
  }

  /** Adds an entry to the table, with no name in this scope. Under the lock. */
  Entry open(
      String tensorName,
      Entry.Description description,
      @Nullable Encoding encoding,
      @Nullable Source source) {
    return open(tensorName, description, encoding, source, false);
  }

  private Entry open(
      String tensorName,
      Entry.Description description,
      @Nullable Encoding encoding,
      @Nullable Source source,
      boolean isRegion) {
    Core core = store.core;
    Subject subject = new Subject(owner.id(), name, store.recorder.newId(), tensorName);
    // A tensor may have the same name as a region.
    long hash = Item.hash(isRegion ? ~nameHash : nameHash, tensorName);
    Entry entry = core.table.open(owner, subject, hash, description, encoding, source);
    if (isRegion) {
      core.table.fix(entry);
    }
    if (source != null) {
      entry.body().setFingerprint(core.with.duplicates.newFingerprint(entry.byteSize()));
    }
    core.journal.created(entry);
    return entry;
  }

  /** Makes a tensor of bytes that has no name here, and that its lease closes. */
  StoredTensor newScratch(TensorStore home, long byteSize) {
    try (var _ = home.core.monitor.enter()) {
      home.requireOpen();
      if (store != home) {
        throw new IllegalArgumentException("Scope '%s' belongs to another runtime".formatted(name));
      }
      requireOpen();
      Shape shape = Shape.of(byteSize);
      Entry entry =
          open(
              "(scratch)",
              new Entry.Description(ElementType.UINT8, shape, false, null, null),
              null,
              null);
      return new StoredTensor(
          this, entry, new AtomicInteger(1), entry.name(), ElementType.UINT8, shape);
    }
  }

  public Tensor alias(String aliasName, Tensor tensor) {
    try (var _ = enter()) {
      StoredTensor original = store.own(tensor);
      requireFree(aliasName);
      if (original.scope != this || !original.isWhole()) {
        throw new IllegalArgumentException(
            "Only a whole tensor of scope '%s' can have an alias there, not the %s"
                .formatted(name, tensor));
      }
      return add(
          original.entry(),
          original.openNames,
          aliasName,
          tensor.elementType(),
          original.entry().description().shape());
    }
  }

  public Optional<Tensor> find(String tensorName) {
    try (var _ = enterToLook()) {
      return Optional.ofNullable(tensors.get(tensorName));
    }
  }

  public List<Tensor> tensors() {
    try (var _ = enterToLook()) {
      return List.copyOf(tensors.values());
    }
  }

  public void setDeviceLimit(long byteSize) {
    try (var _ = enter()) {
      requireOpen();
      store.core.steering.setDeviceLimit(owner, byteSize);
    }
  }

  /** Closes every tensor, and waits until no worker uses their sources. */
  public void close() {
    try (var _ = enter()) {
      store.core.flushes.beforeClosing(() -> entries().stream(), this::requireNoLease);
      closed = true;
      removeAll();
      awaitSettled();
      store.forget(this);
    }
  }

  private void requireNoLease() {
    if (entries().stream().anyMatch(entry -> !entry.claims().isEmpty())) {
      store.core.open.requireNone(entry -> entry.owner() == owner, "close scope '" + name + "'");
    }
  }

  /** Like {@link #close()}, but gives open leases some time, and then closes them. */
  public void abort(long graceNanos) {
    try (var _ = enter()) {
      closed = true;
      List<StoredTensor> all = new ArrayList<>(tensors.values());
      regions().forEach(region -> all.add(region.handle));
      all.forEach(this::markClosed);
      // A block pool ends its own leases, and then closes its tensors.
      store.core.open.end(
          entry ->
              entry.owner() == owner && (!hidden.containsKey(entry) || regions.containsKey(entry)),
          graceNanos);
      entries().forEach(this::flushOrLog);
      all.forEach(this::forget);
      awaitSettled();
      store.forget(this);
    }
  }

  private void flushOrLog(Entry entry) {
    try {
      store.core.flushes.beforeClosing(() -> Stream.of(entry), () -> {});
    } catch (HeadroomException | CancellationException e) {
      LOG.log(
          System.Logger.Level.ERROR,
          "The changes to %s are lost, as its scope is aborted".formatted(entry),
          e);
    }
  }

  /** Once it is closed, throws the failure of a copy out of it that no one has seen. */
  public void throwUnseenFailure() {
    try (var _ = enterToLook()) {
      DataException failure = store.core.failures.takeUnseen(owner);
      if (failure != null) {
        throw failure;
      }
    }
  }

  /** The entries that have a name, or are hidden. Its store is locked, or it is frozen. */
  Set<Entry> entries() {
    Set<Entry> entries = new LinkedHashSet<>(hidden.keySet());
    tensors.values().forEach(tensor -> entries.add(tensor.entry()));
    return entries;
  }

  /** Holds back every change to it for a while. False if it is closed. */
  boolean freeze(CompletableFuture<Void> until) {
    frozenUntil = closed ? null : until;
    return !closed;
  }

  /** Exchanges stores with a scope that has no names, and as many entries. Under both locks. */
  void changePlaces(TensorScope other) {
    TensorStore home = store;
    Owner own = owner;
    home.forget(this);
    other.store.adopt(this);
    owner = other.owner;
    store = other.store;
    other.owner = own;
    other.store = home;
  }

  /** Takes the lock of the store that it is in, once it may be changed. */
  private Monitor enter() {
    while (true) {
      Monitor entered = enterToLook();
      CompletableFuture<Void> thaw = frozenUntil;
      if (thaw == null || thaw.isDone()) {
        return entered;
      }
      entered.close();
      thaw.join();
    }
  }

  private Monitor enterToLook() {
    while (true) {
      TensorStore home = store;
      Monitor entered = home.core.monitor.enter();
      if (home == store) {
        return entered;
      }
      entered.close();
    }
  }

  void removeAll() {
    List.copyOf(tensors.values()).forEach(this::remove);
    if (closed) {
      List.copyOf(hidden.values()).forEach(this::remove);
    }
  }

  void awaitSettled() {
    while (owner.unsettledTensors() > hidden.size() && tensors.isEmpty()) {
      store.core.monitor.awaitUninterruptibly();
    }
  }

  void markClosed() {
    closed = true;
  }

  void remove(StoredTensor tensor) {
    Entry entry = tensor.entry();
    try (var _ = enter()) {
      if (tensor.isClosed()) {
        return;
      }
      if (tensor.openNames.get() == 1 && entry.sink() != null) {
        store.core.flushes.beforeClosing(() -> Stream.of(entry), () -> requireNoLease(tensor));
      } else if (tensor.openNames.get() == 1) {
        requireNoLease(tensor);
      }
      markClosed(tensor);
      forget(tensor);
    }
  }

  void requireNoLease(StoredTensor tensor) {
    if (!tensor.entry().claims().isEmpty()) {
      store.core.open.requireNone(
          tensor.entry()::equals, "close %s '%s'".formatted(tensor.kind(), tensor.name()));
    }
  }

  private void markClosed(StoredTensor tensor) {
    tensor.markClosed();
    store.core.admission.noteClosed(tensor.entry());
  }

  private void forget(StoredTensor tensor) {
    boolean wasOpen =
        tensors.remove(tensor.name(), tensor) || hidden.remove(tensor.entry(), tensor);
    if (wasOpen && tensor.openNames.decrementAndGet() == 0) {
      StoredRegion region = regions.remove(tensor.entry());
      if (region != null) {
        region.memory.close();
      } else if (limit != null) {
        limit.credit(tensor.entry().byteSize());
      }
      store.core.flushes.closing(tensor.entry());
      store.core.close(tensor.entry());
    }
  }

  private StoredTensor add(
      Entry entry, AtomicInteger openNames, String tensorName, ElementType type, Shape shape) {
    StoredTensor tensor = new StoredTensor(this, entry, openNames, tensorName, type, shape);
    openNames.incrementAndGet();
    tensors.put(tensorName, tensor);
    return tensor;
  }

  private void requireFree(String tensorName) {
    requireOpen();
    if (tensors.containsKey(tensorName)) {
      throw new IllegalArgumentException(
          "Scope '%s' already has a tensor '%s'; close that one, or use copyIn to replace its contents"
              .formatted(name, tensorName));
    }
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("Scope '" + name + "' is closed");
    }
  }
}
