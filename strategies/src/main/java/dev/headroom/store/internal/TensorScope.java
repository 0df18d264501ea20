package dev.headroom.store.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.codec.Codec;
import dev.headroom.pool.internal.Ledger;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The tensors of one scope: their names, their limits, and their end. */
public final class TensorScope {
  /** Its entries that have not left their storage yet, even if they are closed. */
  int unsettledEntries;

  long deviceLimit = Long.MAX_VALUE;
  long residentBytes;
  long pinnedBytes;
  long keptBytes;

  final TensorStore store;
  private final Mechanisms with;
  private final Monitor monitor;
  private final String name;
  private final @Nullable Ledger limit;
  private final Map<String, StoredTensor> tensors = new LinkedHashMap<>();
  private boolean closed;

  TensorScope(TensorStore store, Mechanisms with, String name, @Nullable Ledger limit) {
    this.store = store;
    this.with = with;
    monitor = with.tiers.monitor;
    this.name = name;
    this.limit = limit;
  }

  public String name() {
    return name;
  }

  /** Creates a tensor of zeros, or one that a source backs. */
  public Tensor create(
      String tensorName,
      ElementType type,
      Shape shape,
      @Nullable Source source,
      TensorOptions options) {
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
    Codec codec = store.codecFor(options);
    Storage storage =
        new Storage(
            byteSize, codec != null && codec.supports(type) ? new Encoding(codec, type) : null);
    storage.sourced = source != null;
    storage.fingerprint = source != null ? with.deduplicator.newFingerprint(byteSize) : null;
    Entry entry = new Entry(this, tensorName, options.isReadOnly(), storage, source);
    try (var _ = monitor.enter()) {
      requireFree(tensorName);
      if (limit != null && !limit.tryCharge(byteSize)) {
        throw overLimit(tensorName, byteSize, limit);
      }
      with.tiers.storages.opened(entry);
      StoredTensor tensor = add(entry, tensorName, type, shape);
      with.prefetcher.byName.put(new StoredTensor.Name(name, tensorName), tensor);
      return tensor;
    }
  }

  public Tensor alias(String aliasName, Tensor tensor) {
    try (var _ = monitor.enter()) {
      StoredTensor original = store.own(tensor);
      requireFree(aliasName);
      if (original.entry.scope != this || !original.isWhole) {
        throw new IllegalArgumentException(
            "Only a whole tensor of scope '%s' can have an alias there, not the %s"
                .formatted(name, tensor));
      }
      return add(original.entry, aliasName, tensor.elementType(), tensor.shape());
    }
  }

  public Optional<Tensor> find(String tensorName) {
    try (var _ = monitor.enter()) {
      return Optional.ofNullable(tensors.get(tensorName));
    }
  }

  public List<Tensor> tensors() {
    try (var _ = monitor.enter()) {
      return List.copyOf(tensors.values());
    }
  }

  public void setDeviceLimit(long byteSize) {
    try (var _ = monitor.enter()) {
      requireOpen();
      Evictor.Round round = with.evictor.round(window -> window.scope == this, true);
      while (residentBytes > byteSize) {
        if (!round.evictOrWait()) {
          throw OutOfBudgetException.builder(
                  OutOfBudgetException.Limit.SCOPE, residentBytes, byteSize)
              .sufficientBytes(residentBytes)
              .build(
                  "Scope '%s' has %s on the device that is leased or kept resident, more than %s"
                      .formatted(name, new ByteSize(residentBytes), new ByteSize(byteSize)));
        }
      }
      deviceLimit = byteSize;
    }
  }

  /** Closes every tensor, and waits until no worker uses their sources. */
  public void close() {
    try (var _ = monitor.enter()) {
      with.admission.requireNoLease(entry -> entry.scope == this, "close scope '" + name + "'");
      closed = true;
      removeAll();
      awaitSettled();
      store.forget(this);
    }
  }

  void removeAll() {
    List.copyOf(tensors.values()).forEach(this::remove);
  }

  void awaitSettled() {
    while (unsettledEntries > 0 && tensors.isEmpty()) {
      monitor.awaitUninterruptibly();
    }
  }

  void markClosed() {
    closed = true;
  }

  void remove(StoredTensor tensor) {
    Entry entry = tensor.entry;
    try (var _ = monitor.enter()) {
      if (tensor.isClosed()) {
        return;
      }
      if (entry.openNames == 1 && entry.isClaimed()) {
        with.admission.requireNoLease(entry::equals, "close tensor '" + tensor.name() + "'");
      }
      tensor.markClosed();
      tensors.remove(tensor.name());
      with.prefetcher.byName.remove(new StoredTensor.Name(name, tensor.name()), tensor);
      if (--entry.openNames == 0) {
        if (limit != null) {
          limit.credit(entry.byteSize);
        }
        entry.leaveGroup();
        with.tiers.storages.closed(entry);
      }
    }
  }

  /** What its limit leaves if all that is neither leased nor kept resident is evicted. */
  long attainableBytes() {
    return deviceLimit - keptBytes - pinnedBytes;
  }

  boolean hasDeviceRoom(long byteSize) {
    return byteSize <= deviceLimit - residentBytes;
  }

  OutOfBudgetException deviceShortage(String what, long byteSize) {
    long sufficient = pinnedBytes + keptBytes + byteSize;
    return OutOfBudgetException.builder(OutOfBudgetException.Limit.SCOPE, byteSize, deviceLimit)
        .sufficientBytes(sufficient)
        .build(
            "The device limit of scope '%s', %s, cannot hold %s of %s. Raise it to %s"
                .formatted(
                    name,
                    new ByteSize(deviceLimit),
                    what,
                    new ByteSize(byteSize),
                    new ByteSize(sufficient).roundedUp()));
  }

  private StoredTensor add(Entry entry, String tensorName, ElementType type, Shape shape) {
    StoredTensor tensor = new StoredTensor(entry, tensorName, type, shape);
    entry.openNames++;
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

  private OutOfBudgetException overLimit(String tensorName, long byteSize, Ledger ledger) {
    return OutOfBudgetException.builder(OutOfBudgetException.Limit.SCOPE, byteSize, ledger.limit())
        .sufficientBytes(ledger.held() + byteSize)
        .build(
            "Tensor '%s' of %s does not fit in scope '%s', which holds %s of its limit of %s"
                .formatted(
                    tensorName,
                    new ByteSize(byteSize),
                    name,
                    new ByteSize(ledger.held()),
                    new ByteSize(ledger.limit())));
  }
}
