package dev.headroom.store.table;

import dev.headroom.order.Fence;
import dev.headroom.space.Span;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A tensor's bytes, as blocks in order: one, until something splits it. Equal tensors own the same
 * body until one of them changes.
 */
public final class Body {
  private long byteSize;
  private final @Nullable Encoding encoding;

  /** The only block, or null if {@link #blocks} has them, or there are no bytes. */
  private @Nullable Block only;

  private @Nullable NavigableMap<Long, Block> blocks;
  private @Nullable Entry owner;
  private @Nullable SequencedSet<Entry> otherOwners;
  private @Nullable Fingerprint fingerprint;

  Subject subject;
  Marks marks = Marks.NONE;

  /** Overrule the priority of its marks; null unless a range was given one. */
  @Nullable Priorities priorities;

  /** The frame whose address a tensor that is kept resident has. */
  @Nullable Frame home;

  /** Its frames form a list, newest first. */
  @Nullable Frame firstFrame;

  /** What pinned frames still have of blocks that have moved on, and have not changed since. */
  @Nullable List<Echo> echoes;

  /** How far its appended rows have been joined into few blocks. */
  long joinedEnd;

  boolean hasForeignPages;

  /** Whether it is a region's, so that each of its bytes has one address for good. */
  boolean isFixed;

  int hostPages;
  int diskPages;

  record Echo(Frame frame, Span span, Fence arrival) {}

  /** Makes one that is all backed. */
  Body(long byteSize, @Nullable Encoding encoding, Subject subject) {
    this.byteSize = byteSize;
    this.encoding = encoding;
    this.subject = subject;
    if (byteSize > 0) {
      only = new Block(this, 0, byteSize);
      only.isBacked = true;
    }
  }

  public long byteSize() {
    return byteSize;
  }

  public Span whole() {
    return new Span(0, byteSize);
  }

  public @Nullable Encoding encoding() {
    return encoding;
  }

  /** Whether any of its pages may be encoded, as a fork's are by its original's codec. */
  public boolean mayBeEncoded() {
    return encoding != null || hasForeignPages;
  }

  public boolean isFixed() {
    return isFixed;
  }

  public Marks marks() {
    return marks;
  }

  public int priorityOf(Span span) {
    return priorities == null ? marks.priority() : priorities.highestIn(span);
  }

  public @Nullable Priorities priorities() {
    return priorities;
  }

  /** The tensor that reports name: its first owner, or the one that it is a draft for. */
  public Subject subject() {
    return subject;
  }

  /** The hash of its contents, until they change. */
  public @Nullable Fingerprint fingerprint() {
    return fingerprint;
  }

  public void setFingerprint(@Nullable Fingerprint fingerprint) {
    this.fingerprint = fingerprint;
  }

  /** Whether it is kept resident, and has the frame whose address it keeps. */
  public boolean hasHome() {
    return home != null;
  }

  public boolean isShared() {
    return otherOwners != null;
  }

  /** Its first owner; null for a draft, or once it is freed. */
  public @Nullable Entry owner() {
    return owner;
  }

  public Stream<Entry> owners() {
    return Stream.concat(
        Stream.ofNullable(owner), otherOwners == null ? Stream.empty() : otherOwners.stream());
  }

  /** The block that holds a position. */
  public Block blockAt(long position) {
    return only != null
        ? only
        : Objects.requireNonNull(Objects.requireNonNull(blocks).floorEntry(position)).getValue();
  }

  /** A copy of the list of the blocks that overlap a span. */
  public List<Block> blocksIn(Span span) {
    if (span.isEmpty()) {
      return List.of();
    }
    Block first = blockAt(span.start());
    return first.end >= span.end()
        ? List.of(first)
        : new ArrayList<>(Objects.requireNonNull(blocks).subMap(first.start, span.end()).values());
  }

  /** The frame that has its first bytes, or room for them. */
  public @Nullable Frame firstHolder() {
    return home != null ? home : byteSize == 0 ? null : blockAt(0).frame;
  }

  /** A copy of the list of its frames. */
  public List<Frame> frames() {
    List<Frame> frames = new ArrayList<>(1);
    for (Frame frame = firstFrame; frame != null; frame = frame.nextOfBody) {
      frames.add(frame);
    }
    return frames;
  }

  /** Notes that a span changes, so that no frame's echo of it is right any more. */
  void silence(Span span) {
    if (echoes != null) {
      List<Echo> left = new ArrayList<>();
      for (Echo echo : echoes) {
        echo.span.without(span).forEach(part -> left.add(new Echo(echo.frame, part, echo.arrival)));
      }
      echoes = left.isEmpty() ? null : left;
    }
  }

  /** Puts a block in place of those in its span, at whose ends blocks end. */
  void replace(Block block) {
    if (block.length() == byteSize) {
      only = block;
      blocks = null;
    } else {
      NavigableMap<Long, Block> all = Objects.requireNonNull(blocks);
      all.subMap(block.start, block.end).clear();
      all.put(block.start, block);
    }
  }

  /** Adds a backed block. */
  void grow(long size) {
    Block tail = new Block(this, byteSize, size);
    tail.isBacked = true;
    if (byteSize == 0) {
      only = tail;
    } else {
      addTail(tail);
    }
    byteSize = size;
  }

  /** Drops the blocks from a position at which one starts. */
  void truncate(long size) {
    byteSize = size;
    if (blocks != null) {
      blocks.tailMap(size).clear();
    }
    if (size == 0 || (blocks != null && blocks.size() == 1)) {
      only = size == 0 ? null : blockAt(0);
      blocks = null;
    }
  }

  /** Adds the second half of a block that was cut. */
  void addTail(Block tail) {
    if (blocks == null) {
      blocks = new TreeMap<>();
      blocks.put(0L, Objects.requireNonNull(only));
      only = null;
    }
    blocks.put(tail.start, tail);
  }

  void addOwner(Entry entry) {
    if (owner == null) {
      owner = entry;
      subject = entry.subject;
    } else {
      otherOwners = otherOwners != null ? otherOwners : new LinkedHashSet<>();
      otherOwners.add(entry);
    }
  }

  void removeOwner(Entry entry) {
    if (otherOwners == null) {
      owner = null;
      return;
    }
    if (owner == entry) {
      owner = otherOwners.removeFirst();
      subject = owner.subject;
    } else {
      otherOwners.remove(entry);
    }
    otherOwners = otherOwners.isEmpty() ? null : otherOwners;
  }

  void replaceOwner(Entry leaving, Entry coming) {
    if (owner == leaving) {
      owner = coming;
    } else {
      Objects.requireNonNull(otherOwners).remove(leaving);
      otherOwners.add(coming);
    }
  }
}
