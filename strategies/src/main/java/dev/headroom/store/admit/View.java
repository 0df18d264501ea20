package dev.headroom.store.admit;

import dev.headroom.space.Box;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.table.Access;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Item;
import org.jspecify.annotations.Nullable;

/** A range of a tensor, or of the packed bytes of a box of it, as the program holds it. */
public abstract class View {
  private static final Span ALL = new Span(0, Long.MAX_VALUE);

  private final Entry entry;

  // These change only when a whole tensor is resized.
  private Span span;
  private Footprint footprint;

  private final Item item;
  private final boolean isWhole;

  // Made when they are first needed, under the lock.
  private EvictionPolicy.@Nullable Use reading;
  private EvictionPolicy.@Nullable Use overwriting;

  /** Set once if it stands for a region, whose leases claim it but use none of its span. */
  @Nullable RegionMemory region;

  /** Equal for all names and views of the same bytes. */
  public record Part(Entry entry, @Nullable Box box, Span span) {}

  /** Makes one of all of a tensor, whatever size that comes to have. */
  protected View(Entry entry) {
    this.entry = entry;
    span = entry.body().whole();
    footprint = footprintOfAll();
    isWhole = true;
    item = entry.item(span);
  }

  protected View(Entry entry, @Nullable Box box, Span span) {
    this.entry = entry;
    this.span = span;
    footprint = box == null ? Footprint.of(span) : Footprint.of(box);
    isWhole = box == null && span.length() == entry.byteSize() && !entry.canGrow();
    item = Item.of(entry.nameHash(), box, span, box != null ? box.byteSize() : entry.mostBytes());
  }

  private Footprint footprintOfAll() {
    return Footprint.of(new Span(0, entry.mostBytes()));
  }

  /** Counts more bytes, or fewer, against the limit of its scope. Under the lock. */
  protected void charge(long byteSize) {}

  /** Has all its tensor's names take on that one's new size. Under the lock. */
  protected void resized() {}

  /** Makes a name for all of a tensor follow its size. */
  protected void resize() {
    span = entry.body().whole();
    footprint = footprintOfAll();
    reading = null;
    overwriting = null;
  }

  /** What a claim on it takes: all of a box for a part of it, and all that a tensor may grow to. */
  public final Footprint footprint() {
    return footprint;
  }

  public final @Nullable Box box() {
    return footprint.box();
  }

  /** What it is called in messages. */
  public final String kind() {
    return region == null ? "tensor" : "region";
  }

  /** The device memory that a lease on it holds. It needs no lock. */
  public final long neededBytes() {
    return region == null ? span.length() : region.neededBytes();
  }

  /** The bytes that are meant when it is moved. */
  final Span extent() {
    return region == null ? span : entry.body().whole();
  }

  public final Entry entry() {
    return entry;
  }

  public final Span span() {
    return span;
  }

  public final boolean isWhole() {
    return isWhole;
  }

  public final Item item() {
    return item;
  }

  public final Part part() {
    return new Part(entry, box(), isWhole ? ALL : span);
  }

  /** Whether the name that it was reached by is closed. It needs no lock. */
  public abstract boolean isClosed();

  /** The name that it was reached by. */
  public abstract String name();

  public final void requireOpen() {
    if (isClosed()) {
      throw new IllegalStateException(
          entry.isClosed() || isWhole || footprint.hull().end() <= entry.byteSize()
              ? "The " + this + " is closed"
              : "The %s reaches beyond the %d bytes that its tensor has now"
                  .formatted(this, entry.byteSize()));
    }
  }

  /** Its name in quotes, with its range if it is a part. */
  final String label() {
    Box box = box();
    boolean isAll = box == null ? isWhole : span.length() == box.byteSize();
    return "'"
        + name()
        + "'"
        + (box == null ? "" : " " + entry.description().describe(box))
        + (isAll ? "" : " (bytes %d to %d)".formatted(span.start(), span.end()));
  }

  final EvictionPolicy.Use use(Access access) {
    if (region != null) {
      return EvictionPolicy.Use.of(item, region.neededBytes(), access != Access.WRITE);
    }
    if (access == Access.WRITE) {
      overwriting =
          overwriting != null ? overwriting : EvictionPolicy.Use.of(item, span.length(), false);
      return overwriting;
    }
    if (reading == null) {
      reading = EvictionPolicy.Use.of(item, span.length(), true);
    }
    return reading;
  }

  @Override
  public final String toString() {
    return "%s %s of scope '%s'".formatted(kind(), label(), entry.subject().scope());
  }
}
