package dev.headroom.store.table;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Counts everything in a table afresh, and compares. */
final class Audit {
  private final Table table;
  private final Map<Frame, long[]> heldAndDirty = new HashMap<>();
  private final Set<Page> pages = new HashSet<>();

  Audit(Table table) {
    this.table = table;
  }

  void check(Collection<Entry> entries) {
    List<Body> bodies = entries.stream().map(Entry::body).distinct().toList();
    List<Entry> tiles = entries.stream().flatMap(entry -> Tiles.of(entry).stream()).toList();
    List<Body> all = Stream.concat(bodies.stream(), tiles.stream().map(Entry::body)).toList();
    all.forEach(this::check);
    for (Entry tile : tiles) {
      require(!tile.isClosed && tile.owner == tile.root.owner, "a tile");
      require(
          !Tiles.isPatch(tile)
              || (!tile.root.body.isShared()
                  && Tiles.patchesOver(tile, tile.body.whole()).isEmpty()),
          "a patch");
    }
    long bytes = entries.stream().mapToLong(Entry::byteSize).sum();
    require(table.tensorBytes() == bytes, "the sum of the tensors");
    require(
        table.sharedBytes() == bytes - bodies.stream().mapToLong(Body::byteSize).sum(),
        "the shared bytes");
    checkFrames(all);
    checkPages();
  }

  private void check(Body body) {
    long end = 0;
    for (Block block : body.blocksIn(body.whole())) {
      require(block.start == end && block.end > end && block.body == body, "the order of blocks");
      end = block.end;
      require((block.state() == Block.State.LOST) == (block.loss != null), "a loss");
      require(!body.isShared() || block.page != null || block.isBacked, "a shared block");
      if (block.frame != null) {
        require(block.frame.span.contains(block.span()) && !block.frame.isGone, "a block's frame");
        long[] sums = heldAndDirty.computeIfAbsent(block.frame, _ -> new long[2]);
        sums[0] += block.length();
        sums[1] += block.isDirty() ? block.length() : 0;
      }
      if (block.page != null) {
        require(block.page.span.contains(block.span()), "a block's page");
        require(block.page.blocks.get(block.pageSlot) == block, "a page's list");
        pages.add(block.page);
      }
    }
    require(end == body.byteSize(), "the end of the blocks");
  }

  private void checkFrames(List<Body> bodies) {
    Frames frames = table.frames();
    List<Frame> all = frames.all();
    for (Frame frame : all) {
      long[] sums = heldAndDirty.getOrDefault(frame, new long[2]);
      require(frame.heldBytes == sums[0] && frame.dirtyBytes == sums[1], "a frame's bytes");
      require(sums[0] > 0 || frame.pins > 0 || frame == frame.body.home, "an empty frame");
      long length = frame.span.length();
      require(
          frame.slot.size() >= (frame.isFixed() ? length : frames.geometry().slotBytes(length)),
          "a slot");
    }
    require(all.containsAll(heldAndDirty.keySet()), "a frame's place");
    require(frames.count() == all.size(), "the number of frames");
    require(frames.bodies() == bodies.stream().filter(b -> b.firstFrame != null).count(), "bodies");
    require(frames.residentBytes() == sum(all, _ -> true), "the resident bytes");
    require(frames.keptBytes() == sum(all, Frame::isKept), "the kept bytes");
    require(frames.pinnedBytes() == sum(all, f -> f.isPinned() && !f.isKept), "the pinned bytes");
    long taken = all.stream().mapToLong(frame -> frame.slot.size()).sum();
    long free = frames.space().freeBytes() + frames.fixedSpace().freeBytes();
    require(
        frames.space().totalBytes() + frames.fixedSpace().totalBytes() - free == taken,
        "the free bytes");
  }

  private static long sum(List<Frame> frames, Predicate<Frame> included) {
    return frames.stream().filter(included).mapToLong(frame -> frame.span.length()).sum();
  }

  private void checkPages() {
    long onHost = 0;
    long onDisk = 0;
    for (Page page : pages) {
      require(page.host != null || page.disk != null, "a page's copies");
      require(
          page.unbackedBlocks == page.blocks.stream().filter(block -> !block.isBacked).count(),
          "a page's backing");
      onHost += page.host == null ? 0 : page.host.length();
      onDisk += page.disk == null ? 0 : page.disk.length();
    }
    require(table.pages().host().storedBytes() == onHost, "the bytes on the host");
    require(table.pages().disk().storedBytes() == onDisk, "the bytes on disk");
  }

  private static void require(boolean holds, String what) {
    if (!holds) {
      throw new IllegalStateException("The table is wrong about " + what);
    }
  }
}
