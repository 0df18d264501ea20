package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.internal.Movable;
import dev.headroom.paging.BlockPool;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.AllocationStatistics;
import dev.headroom.pool.DeclaredBuffers;
import dev.headroom.pool.Layout;
import dev.headroom.pool.StaticPlan;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.pool.internal.Handover;
import dev.headroom.store.Region;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.WritableSource;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/** A scope, with the options for the tensors that are created through it. */
final class ScopeView implements Scope, Movable<Headroom> {
  private final OwnedMemory owned;
  private final TensorOptions options;

  ScopeView(OwnedMemory owned, TensorOptions options) {
    this.owned = owned;
    this.options = options;
  }

  @Override
  public String name() {
    return owned.tensors.name();
  }

  @Override
  public Headroom runtime() {
    return owned.runtime();
  }

  @Override
  public Store store() {
    return owned.tensors.store();
  }

  @Override
  public Buffer buffer(long byteSize, DeviceStream stream) {
    return owned.confirmed(owned.buffers().allocate(byteSize, stream, false));
  }

  @Override
  public Buffer buffer(long byteSize, long alignment, DeviceStream stream) {
    return owned.confirmed(owned.buffers().allocate(byteSize, alignment, stream, false));
  }

  @Override
  public Buffer zeroedBuffer(long byteSize, DeviceStream stream) {
    return owned.confirmed(owned.buffers().allocate(byteSize, stream, true));
  }

  @Override
  public Buffer zeroedBuffer(long byteSize, long alignment, DeviceStream stream) {
    return owned.confirmed(owned.buffers().allocate(byteSize, alignment, stream, true));
  }

  @Override
  public UnifiedBuffer unifiedBuffer(long byteSize, DeviceStream stream) {
    return owned.confirmed(owned.buffers().allocateUnified(byteSize, stream));
  }

  @Override
  public Buffer share(Buffer buffer) {
    Objects.requireNonNull(buffer, "buffer");
    return owned.confirmed(owned.buffers().share(buffer));
  }

  @Override
  public AllocationStatistics statistics() {
    return owned.statistics();
  }

  @Override
  public StaticPlan plan(Layout layout, DeviceStream stream) {
    Objects.requireNonNull(layout, "layout");
    return owned.confirmed(owned.groups().plan(layout, stream));
  }

  @Override
  public StaticPlan recordPlan(Duration timeLimit, DeviceStream stream) {
    return owned.confirmed(owned.groups().recordPlan(timeLimit, stream));
  }

  @Override
  public <K> DeclaredBuffers<K> declare(
      Map<K, Long> byteSizes, AllocationMode mode, DeviceStream stream) {
    Objects.requireNonNull(mode, "mode");
    return owned.confirmed(owned.groups().declare(byteSizes, mode, stream));
  }

  @Override
  public Tensor tensor(String name, ElementType type, Shape shape) {
    Objects.requireNonNull(name, "name");
    type.requireWholeRows(shape);
    return owned.tensors.create(name, type, shape, null, options);
  }

  @Override
  public Tensor tensor(String name, ElementType type, Shape shape, Source contents) {
    Objects.requireNonNull(name, "name");
    type.requireWholeRows(shape);
    return owned.tensors.create(name, type, shape, Objects.requireNonNull(contents), options);
  }

  @Override
  public Tensor writableTensor(
      String name, ElementType type, Shape shape, WritableSource contents) {
    Objects.requireNonNull(name, "name");
    type.requireWholeRows(shape);
    return owned.tensors.createWritable(
        name, type, shape, Objects.requireNonNull(contents), options);
  }

  @Override
  public Tensor adopt(String name, ElementType type, Shape shape, Buffer contents) {
    Objects.requireNonNull(name, "name");
    type.requireWholeRows(shape);
    Handover handover = owned.buffers().handOver(contents, type.byteSize(shape));
    return owned
        .tensors
        .adopt(name, type, shape, handover, options)
        .orElseGet(() -> owned.tensors.copyOf(name, type, shape, handover, options));
  }

  @Override
  public Tensor growable(String name, ElementType type, Shape rowShape, long mostRows) {
    Objects.requireNonNull(name, "name");
    return owned.tensors.createGrowable(name, type, rowShape, mostRows, options);
  }

  @Override
  public Tensor fork(String name, Tensor original) {
    Objects.requireNonNull(name, "name");
    return owned.tensors.fork(name, original, options);
  }

  @Override
  public BlockPool blockPool(String name, ElementType type, Shape blockShape, int slotCount) {
    return owned.confirmed(owned.newBlockPool(name, type, blockShape, slotCount, options));
  }

  @Override
  public Region region(String name) {
    Objects.requireNonNull(name, "name");
    return owned.confirmed(owned.tensors.createRegion(name, options));
  }

  @Override
  public Tensor alias(String name, Tensor tensor) {
    Objects.requireNonNull(name, "name");
    return owned.tensors.alias(name, tensor);
  }

  @Override
  public Scope with(TensorOptions other) {
    var _ = owned.tensors.store().settings().codecFor(other);
    return new ScopeView(owned, other);
  }

  @Override
  public void setDeviceLimit(ByteSize limit) {
    owned.tensors.setDeviceLimit(limit.bytes());
  }

  @Override
  public Optional<Tensor> find(String name) {
    Objects.requireNonNull(name, "name");
    return owned.tensors.find(name);
  }

  @Override
  public List<Tensor> tensors() {
    return owned.tensors.tensors();
  }

  @Override
  public void attach(AutoCloseable resource) {
    Objects.requireNonNull(resource, "resource");
    owned.attach(resource);
  }

  @Override
  public void abort(Duration grace) {
    if (grace.isNegative()) {
      throw new IllegalArgumentException("A grace period is not negative: " + grace);
    }
    owned.abort(TimeUnit.NANOSECONDS.convert(grace));
  }

  @Override
  public void close() {
    owned.close();
  }

  @Override
  public String toString() {
    return "scope '" + name() + "'";
  }
}
