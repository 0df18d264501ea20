package dev.headroom.store.internal;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.EvictionPolicy;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A name for an {@link Entry}, or a view of a range of one. */
final class StoredTensor implements Tensor {
  final Entry entry;
  final Span span;
  final boolean isWhole;
  final boolean isEmpty;

  /** The window of exactly its range that it was last leased in. Guarded by the store's lock. */
  @Nullable Window lastWindow;

  /** What the eviction policy knows it as. */
  final Item item;

  private final EvictionPolicy.Use reading;
  private final EvictionPolicy.Use overwriting;
  private final String name;
  private final ElementType type;
  private final Shape shape;

  /** The tensor that this is a view of, or itself. */
  private final StoredTensor named;

  private volatile boolean closed;

  /** Equal for the same range of tensors that take turns in having a name. */
  record Item(int hash, Name name, Span span) {
    static Item of(Entry entry, Span span) {
      Name name = new Name(entry.scope.name(), entry.name);
      return new Item(31 * name.hashCode() + span.hashCode(), name, span);
    }

    // Policies look items up for every choice that they make.
    @Override
    public int hashCode() {
      return hash;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Item item && name.equals(item.name) && span.equals(item.span);
    }
  }

  record Name(String scope, String tensor) {}

  StoredTensor(Entry entry, String name, ElementType type, Shape shape) {
    this(entry, name, type, shape, 0, null);
  }

  private StoredTensor(
      Entry entry,
      String name,
      ElementType type,
      Shape shape,
      long start,
      @Nullable StoredTensor named) {
    this.entry = entry;
    this.name = name;
    this.type = type;
    this.shape = shape;
    this.named = named == null ? this : named;
    span = new Span(start, start + type.byteSize(shape));
    isWhole = span.length() == entry.byteSize;
    isEmpty = span.isEmpty();
    item = Item.of(entry, span);
    reading = EvictionPolicy.Use.of(item, span.length(), true);
    overwriting = EvictionPolicy.Use.of(item, span.length(), false);
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public ElementType elementType() {
    return type;
  }

  @Override
  public Shape shape() {
    return shape;
  }

  @Override
  public long byteSize() {
    return span.length();
  }

  @Override
  public Tensor range(long firstElement, long elementCount) {
    Objects.checkFromIndexSize(firstElement, elementCount, shape.elementCount());
    return view(firstElement, Shape.of(elementCount));
  }

  @Override
  public Tensor rows(long firstRow, long rowCount) {
    if (shape.rank() == 0) {
      throw new IllegalArgumentException(this + " is a scalar, and has no rows");
    }
    long[] dimensions = shape.toArray();
    Objects.checkFromIndexSize(firstRow, rowCount, dimensions[0]);
    long rowElements = dimensions[0] == 0 ? 0 : shape.elementCount() / dimensions[0];
    dimensions[0] = rowCount;
    return view(firstRow * rowElements, Shape.of(dimensions));
  }

  private StoredTensor view(long firstElement, Shape viewShape) {
    long start = span.start() + type.byteSize(Shape.of(firstElement));
    return new StoredTensor(entry, name, type, viewShape, start, named);
  }

  /** A view of any bytes of the whole tensor. */
  StoredTensor bytes(Span part) {
    return part.equals(span)
        ? this
        : new StoredTensor(
            entry, name, ElementType.UINT8, Shape.of(part.length()), part.start(), named);
  }

  @Override
  public Object storageKey() {
    return Request.Part.of(this);
  }

  @Override
  public void close() {
    if (named == this) {
      entry.scope.remove(this);
    }
  }

  EvictionPolicy.Use use(Access access) {
    return access == Access.WRITE ? overwriting : reading;
  }

  /** The windows that hold any of it. Under the store's lock. */
  List<Window> windows() {
    Windows windows = entry.storage.windows;
    return isWhole ? windows.all() : windows.overlapping(span);
  }

  boolean isClosed() {
    return named.closed;
  }

  void markClosed() {
    closed = true;
  }

  void requireOpen() {
    if (isClosed()) {
      throw new IllegalStateException("The " + this + " is closed");
    }
  }

  @Override
  public String toString() {
    return "tensor '%s' of scope '%s'".formatted(name, entry.scope.name());
  }
}
