package dev.headroom.store.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.order.Fence;
import dev.headroom.order.Timelines;
import dev.headroom.simulated.SimulatedDevice;
import dev.headroom.space.Space;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Extent;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Marks;
import dev.headroom.store.table.Owner;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Random host tiers are emptied verdict by verdict, against a few flags for each page. */
class HostPlannerTest {
  private static final int PAGE = 4096;
  private static final int MOST_PAGES = 8;

  @AutoClose private final SimulatedDevice device = SimulatedDevice.builder().build();
  private final Timelines timelines = new Timelines(device);
  private final Random random = new Random(1);
  private final Set<Object> seen = new HashSet<>();

  private static final class Held {
    Entry entry;
    Page page;
    Fence download = Fence.NONE;
    boolean hasOtherCopy;
    boolean isOnDisk;
    boolean isPinned;
    boolean awaitsEncoding;
    boolean isResident;
    boolean isDiscardable;

    boolean canDrop() {
      return hasOtherCopy && !isPinned;
    }

    boolean canSpillOnceWritten() {
      return !hasOtherCopy && !isPinned && !awaitsEncoding;
    }

    boolean canSpill() {
      return canSpillOnceWritten() && download.isKnownPassed();
    }
  }

  @Test
  void roomIsMadeCheapestFirstAndLosesNothing() {
    for (int round = 0; round < 400; round++) {
      new HostTier().empty();
    }

    assertThat(seen)
        .contains(
            Operation.Drop.class,
            Operation.Unstore.class,
            Verdict.Cause.SPILL,
            Verdict.Cause.DOWNLOADS,
            Verdict.Cause.WORKERS);
  }

  private final class HostTier {
    private final Books books = new Books(new Frames.Geometry(PAGE, 0, true));
    private final Table table = books.table;
    private final HostPlanner planner = new HostPlanner(table, PAGE);
    private final Space space = new Space(true);
    private final List<Held> all = new ArrayList<>();
    private final List<Held> onHost = new ArrayList<>();
    private final long wanted = random.nextLong(1, 3 * PAGE);
    private final boolean isNeeded = random.nextBoolean();
    private final Body spared;
    private long diskBytes = random.nextLong(8) * PAGE / 2;
    private boolean workersHold = random.nextBoolean();

    HostTier() {
      space.add(
          new Extent.Slab(space, MemorySegment.NULL, 0, true, () -> {}),
          0,
          MOST_PAGES * PAGE,
          Fence.NONE);
      books.frames.space().add("device", 0, MOST_PAGES * PAGE, Fence.NONE);
      Owner owner = Books.newOwner(1);
      for (int i = random.nextInt(MOST_PAGES); i >= 0; i--) {
        all.add(hold(books.open(owner, PAGE), (long) i * PAGE));
      }
      onHost.addAll(all);
      spared = all.get(random.nextInt(all.size())).entry.body();
    }

    private Held hold(Entry entry, long offset) {
      Held held = new Held();
      held.entry = entry;
      held.hasOtherCopy = random.nextInt(4) == 0;
      held.isPinned = random.nextInt(4) == 0;
      held.awaitsEncoding = random.nextInt(6) == 0;
      held.isResident = random.nextBoolean();
      held.isDiscardable = random.nextInt(4) == 0;
      if (random.nextInt(3) == 0) {
        held.download = timelines.of(device.newStream()).mark();
      }
      Body body = entry.body();
      held.page =
          table
              .pages()
              .add(
                  body,
                  body.whole(),
                  new Extent(space.take(space.at(offset), offset, PAGE)),
                  null,
                  held.download);
      held.page.setAwaitsEncoding(held.awaitsEncoding);
      if (held.hasOtherCopy) {
        table.store(body.blockAt(0), held.page);
      } else {
        table.write(body, body.whole(), held.page);
      }
      if (!held.isPinned) {
        table.pages().unpin(held.page);
      }
      if (held.isResident) {
        books.frames.unpin(books.place(entry, offset));
      }
      table.setMarks(entry, new Marks(false, 0, held.isDiscardable));
      return held;
    }

    void empty() {
      while (step()) {
        books.validate();
        assertThat(all).noneMatch(held -> held.entry.body().blockAt(0).state() == Block.State.LOST);
        assertThat(space.totalBytes() - space.freeBytes()).isEqualTo((long) onHost.size() * PAGE);
      }
      all.stream().filter(held -> held.isPinned).forEach(held -> table.pages().unpin(held.page));
      books.closeAll();
      assertThat(space.idleArenaBytes()).isEqualTo(space.totalBytes());
    }

    /** Returns false once nothing more can be done. */
    private boolean step() {
      HostPlanner.Circumstances now =
          new HostPlanner.Circumstances(diskBytes, Fence::isKnownPassed, _ -> false, workersHold);
      Verdict verdict = books.ask(() -> planner.makeRoom(wanted, isNeeded, spared, now));

      if (!those(Held::canDrop).isEmpty()) {
        Held oldest = those(Held::canDrop).getFirst();
        assertThat(verdict).isEqualTo(Verdict.ready(new Operation.Drop(oldest.page)));
        seen.add(Operation.Drop.class);
        table.dropFromHost(oldest.page);
        onHost.remove(oldest);
      } else if (diskBytes >= PAGE && !those(Held::canSpill).isEmpty()) {
        expectWait(verdict, Verdict.Cause.SPILL);
        Held oldest = those(Held::canSpill).getFirst();
        assertThat(planner.nextToSpill(now)).isSameAs(oldest.page);
        table.pages().setDisk(oldest.page, new Page.Spilled(List.of(), 0, PAGE, 0));
        oldest.hasOtherCopy = true;
        oldest.isOnDisk = true;
        diskBytes -= PAGE;
      } else if (diskBytes >= PAGE && !those(Held::canSpillOnceWritten).isEmpty()) {
        expectWait(verdict, Verdict.Cause.DOWNLOADS);
        those(Held::canSpillOnceWritten).getLast().download.outlast();
      } else if (workersHold) {
        expectWait(verdict, Verdict.Cause.WORKERS);
        workersHold = false;
      } else {
        return unstore(verdict);
      }
      return true;
    }

    private boolean unstore(Verdict verdict) {
      // A copy on disk counts too, since its place lets another page spill.
      List<Held> spare =
          all.stream()
              .filter(held -> held.isOnDisk || onHost.contains(held))
              .filter(
                  held ->
                      held.isResident
                          && !held.isPinned
                          && !held.isDiscardable
                          && held.entry.body() != spared)
              .toList();
      if (!isNeeded || spare.isEmpty()) {
        assertThat(verdict).isEqualTo(Verdict.REFUSE);
        return false;
      }
      List<Operation> operations = ((Verdict.Ready) verdict).operations();
      assertThat(operations).hasSize(Math.min(spare.size(), (int) Math.ceilDiv(wanted, PAGE)));
      for (Operation operation : operations) {
        Block block = ((Operation.Unstore) operation).block();
        Held unstored =
            spare.stream()
                .filter(held -> held.entry.body() == block.body())
                .findAny()
                .orElseThrow();
        seen.add(Operation.Unstore.class);
        table.unstore(block);
        onHost.remove(unstored);
        diskBytes += unstored.isOnDisk ? PAGE : 0;
        unstored.isOnDisk = false;
      }
      return true;
    }

    private void expectWait(Verdict verdict, Verdict.Cause cause) {
      assertThat(verdict).isEqualTo(new Verdict.Wait(cause));
      seen.add(cause);
    }

    private List<Held> those(Predicate<Held> kind) {
      return onHost.stream().filter(kind).toList();
    }
  }
}
