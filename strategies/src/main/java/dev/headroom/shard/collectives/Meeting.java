package dev.headroom.shard.collectives;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.shard.CollectiveException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Phaser;
import org.jspecify.annotations.Nullable;

/**
 * Where threads show each other their segments. They can be released while they gather, but not
 * once all are there: a rank that left then could free memory that another is still reading.
 */
final class Meeting {
  private final Phaser parting;

  @GuardedBy("this")
  private final List<List<MemorySegment>> offers;

  @GuardedBy("this")
  private int arrived;

  @GuardedBy("this")
  private long round;

  @GuardedBy("this")
  private @Nullable String failure;

  Meeting(int ranks) {
    this.parting = new Phaser(ranks);
    this.offers = new ArrayList<>(Collections.nCopies(ranks, List.of()));
  }

  /** Waits for all, and returns what each offers to this rank, which must then {@link #part}. */
  synchronized List<MemorySegment> gather(int rank, List<MemorySegment> offer) {
    long mine = round;
    if (failure == null) {
      offers.set(rank, offer);
      if (++arrived == offers.size()) {
        arrived = 0;
        round++;
        notifyAll();
      }
    }
    while (round == mine) {
      if (failure != null) {
        throw new CollectiveException(failure);
      }
      try {
        wait();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        abort("Rank %d was interrupted while it waited for the others".formatted(rank));
      }
    }
    return offers.stream().map(each -> each.get(rank)).toList();
  }

  /** Waits until no rank reads any more. */
  void part() {
    parting.arriveAndAwaitAdvance();
  }

  synchronized void abort(String reason) {
    if (failure == null) {
      failure = reason;
      notifyAll();
    }
  }
}
