package dev.headroom.store.table;

import dev.headroom.space.Box;
import dev.headroom.space.BoxMap;
import dev.headroom.space.Coverage;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Which bytes of a tensor open leases and copies read, and which they write. */
public final class Claims {
  // Claims on all of it are only counted, which is all that most leases pay.
  private int count;
  private int readers;
  private int wholeReaders;
  private boolean hasWholeWriter;
  private @Nullable Parts read;
  private @Nullable Parts written;
  private volatile @Nullable Set<Consumer<Footprint>> watches;

  /** The claims of one kind on parts of it. */
  private static final class Parts {
    private final Coverage runs = new Coverage();
    private final BoxMap<Integer> boxes = new BoxMap<>();

    boolean overlap(Footprint bytes) {
      Box box = bytes.box();
      return (box == null ? runs.overlaps(bytes.hull()) : runs.overlaps(box))
          || (!boxes.isEmpty() && !boxes.overlapping(bytes).isEmpty());
    }

    void count(Footprint bytes, int change) {
      Box box = bytes.box();
      if (box == null && change > 0) {
        runs.add(bytes.hull());
      } else if (box == null) {
        runs.remove(bytes.hull());
      } else {
        int claims = Objects.requireNonNullElse(boxes.get(box), 0) + change;
        if (claims == 0) {
          boxes.remove(box);
        } else {
          boxes.put(box, claims);
        }
      }
    }
  }

  public boolean isEmpty() {
    return count == 0;
  }

  boolean hasReaders() {
    return readers > 0;
  }

  /** Whether a claim would overlap one that writes or, if it is exclusive, any. */
  public boolean conflictWith(Footprint bytes, boolean exclusive) {
    if (count == 0 || bytes.hull().isEmpty() || (!exclusive && count == readers)) {
      return false;
    }
    return hasWholeWriter
        || (exclusive && wholeReaders > 0)
        || (written != null && written.overlap(bytes))
        || (exclusive && read != null && read.overlap(bytes));
  }

  /** Whether a claim that reads one run, and not all of it, overlaps a span. */
  public boolean hasReaderOfRunIn(Span span) {
    return read != null && read.runs.overlaps(span);
  }

  public void add(Footprint bytes, boolean isWhole, boolean exclusive) {
    count(bytes, isWhole, exclusive, 1);
    Set<Consumer<Footprint>> watching = exclusive ? watches : null;
    if (watching != null) {
      watching.forEach(watch -> watch.accept(bytes));
    }
  }

  public void remove(Footprint bytes, boolean isWhole, boolean exclusive) {
    count(bytes, isWhole, exclusive, -1);
  }

  private void count(Footprint bytes, boolean isWhole, boolean exclusive, int change) {
    count += change;
    readers += exclusive ? 0 : change;
    if (isWhole && exclusive) {
      hasWholeWriter = change > 0;
    } else if (isWhole) {
      wholeReaders += change;
    } else if (exclusive) {
      written = written != null ? written : new Parts();
      written.count(bytes, change);
    } else {
      read = read != null ? read : new Parts();
      read.count(bytes, change);
    }
  }

  /** Those who hear of each exclusive claim. It needs no lock, but one thread at a time. */
  public Set<Consumer<Footprint>> watches() {
    Set<Consumer<Footprint>> known = watches;
    if (known == null) {
      known = ConcurrentHashMap.newKeySet();
      watches = known;
    }
    return known;
  }
}
