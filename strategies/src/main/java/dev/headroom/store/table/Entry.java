package dev.headroom.store.table;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.space.Box;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import dev.headroom.store.Source;
import dev.headroom.store.WritableSource;
import dev.headroom.telemetry.internal.Origin;
import dev.headroom.telemetry.internal.Subject;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * A tensor, whatever its names and views: what is claimed of it, and its own way to its source. Or
 * else one of a tensor's {@link Tiles}.
 */
public final class Entry {
  private final String name;
  private final long nameHash;
  private final Claims claims = new Claims();

  /** The bytes of a row if it can grow, and otherwise 0. */
  private final long rowBytes;

  Description description;
  Owner owner;
  Body body;
  Subject subject;
  @Nullable Source source;

  /** The same, if that takes its changes. */
  @Nullable WritableSource sink;

  /** For a tile, its tensor and its place there. */
  Entry root = this;

  @Nullable Box box;

  /** Null unless it has some. */
  Tiles.@Nullable OfTensor tiles;

  /** Whether its sink has been written since it was last made durable. */
  private boolean isUnsynced;

  /** Counts the times that its source has been given new values. */
  long sourceVersion;

  int workers;

  /** The table in which its name means it, if any. */
  @Nullable Table namedIn;

  boolean wasLeasedOnDevice;
  boolean isClosed;
  boolean isSettled;

  /**
   * What a tensor was created as.
   *
   * @param wantedEncoding which it gets in every store that has the codec
   * @param origin where that was, if it was sampled
   * @param mostRows how far it may grow, or {@link #FIXED}
   */
  public record Description(
      ElementType type,
      Shape shape,
      boolean readOnly,
      Encoding.@Nullable Name wantedEncoding,
      @Nullable Origin origin,
      long mostRows) {
    public static final long FIXED = -1;

    public Description(
        ElementType type,
        Shape shape,
        boolean readOnly,
        Encoding.@Nullable Name wantedEncoding,
        @Nullable Origin origin) {
      this(type, shape, readOnly, wantedEncoding, origin, FIXED);
    }

    /** The same with another outermost dimension. */
    public Description withRows(long rows) {
      long[] dimensions = shape.toArray();
      dimensions[0] = rows;
      return new Description(
          type, Shape.of(dimensions), readOnly, wantedEncoding, origin, mostRows);
    }

    public long byteSize() {
      return type.byteSize(shape);
    }

    /** A box of it, in elements. */
    public String describe(Box box) {
      int last = shape.rank() - 1;
      StringJoiner text = new StringJoiner(", ", "[", "]");
      for (int axis = 0; axis <= last; axis++) {
        long from = box.origin(axis);
        long to = from + box.extent(axis);
        text.add(axis < last ? from + ":" + to : elementsIn(from) + ":" + elementsIn(to));
      }
      return text.toString();
    }

    /** The elements of so many bytes. */
    public long elementsIn(long byteSize) {
      return byteSize / type.blockBytes() * type.blockElements();
    }

    /** Its dimensions, with the last in bytes. Empty for a scalar, or if a row splits a block. */
    public long[] sizes() {
      long[] sizes = shape.toArray();
      int last = sizes.length - 1;
      if (last < 0 || sizes[last] % type.blockElements() != 0) {
        return new long[0];
      }
      sizes[last] = sizes[last] / type.blockElements() * type.blockBytes();
      return sizes;
    }
  }

  Entry(
      Owner owner,
      Subject subject,
      long nameHash,
      Description description,
      Body body,
      @Nullable Source source) {
    this.owner = owner;
    this.subject = subject;
    this.nameHash = nameHash;
    this.description = description;
    this.body = body;
    this.source = source;
    name = String.valueOf(subject.tensor());
    rowBytes = description.mostRows == Description.FIXED ? 0 : description.withRows(1).byteSize();
  }

  public String name() {
    return name;
  }

  /** As in {@link Item#name()}. */
  public long nameHash() {
    return nameHash;
  }

  public Description description() {
    return description;
  }

  public Claims claims() {
    return claims;
  }

  public Owner owner() {
    return owner;
  }

  public Body body() {
    return body;
  }

  public long byteSize() {
    return body.byteSize();
  }

  public boolean canGrow() {
    return rowBytes > 0 && box == null;
  }

  public long rowBytes() {
    return rowBytes;
  }

  /** The size to which it may grow, or else its size. */
  public long mostBytes() {
    return canGrow() ? rowBytes * description.mostRows : byteSize();
  }

  /** What its store's reports call it. */
  public Subject subject() {
    return subject;
  }

  /** What its backed blocks are read from; null for zeros. */
  public @Nullable Source source() {
    return source;
  }

  /** Where its changes go, if not to the spill file. */
  public @Nullable WritableSource sink() {
    return sink;
  }

  public boolean isUnsynced() {
    return isUnsynced;
  }

  public void setUnsynced(boolean unsynced) {
    isUnsynced = unsynced;
  }

  public long sourceVersion() {
    return sourceVersion;
  }

  /** The tensor that it is a tile of, or itself. */
  public Entry root() {
    return root;
  }

  /** Which bytes of its root it is; null unless it is a tile. */
  public @Nullable Box box() {
    return box;
  }

  public boolean isTile() {
    return box != null;
  }

  public boolean hasTiles() {
    return tiles != null;
  }

  /** The offset of its first byte at or after a position in its root. */
  public long offsetOf(long position) {
    return box == null ? position : box.offsetOf(position);
  }

  /** The positions in its root from the first of some of its bytes to the last. */
  public Span positionsOf(Span offsets) {
    return box == null ? offsets : box.positionsOf(offsets);
  }

  /** What a claim on some of its bytes takes of its root. */
  public Footprint footprintOf(Span span) {
    return box == null ? Footprint.of(span) : Footprint.of(box);
  }

  /** Whether a lease or a copy may be changing some of its bytes. */
  public boolean isBeingWritten(Span span) {
    // Even a lease that reads a region may change what it allocates there.
    return !root.claims.isEmpty()
        && (body.isFixed || root.claims.conflictWith(footprintOf(span), false));
  }

  public boolean isClosed() {
    return isClosed;
  }

  public boolean hasWorkers() {
    return workers > 0;
  }

  /** Whether a lease, a copy or a worker uses it. */
  public boolean isBusy() {
    return workers > 0 || !claims.isEmpty();
  }

  public Item item(Span span) {
    return Item.of(nameHash, box, span, byteSize());
  }

  /** Exchanges bytes with an idle entry of another table. Under both locks. */
  public void changePlaces(Entry other) {
    Entry own = new Entry(owner, subject, nameHash, description, body, source);
    own.wasLeasedOnDevice = wasLeasedOnDevice;
    // The replica that stays behind must write nothing over what this one goes on to write.
    other.sink = null;
    isUnsynced |= other.isUnsynced;
    body.replaceOwner(this, other);
    other.body.replaceOwner(other, this);
    takePlaceOf(other);
    other.takePlaceOf(own);
  }

  private void takePlaceOf(Entry other) {
    owner = other.owner;
    body = other.body;
    subject = other.subject;
    source = other.source;
    wasLeasedOnDevice = other.wasLeasedOnDevice;
  }

  @Override
  public String toString() {
    return subject.toString();
  }
}
