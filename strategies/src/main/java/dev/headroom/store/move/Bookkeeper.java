package dev.headroom.store.move;

import dev.headroom.order.Timeline;
import dev.headroom.pool.internal.Lending;
import dev.headroom.pool.internal.Tenant;
import dev.headroom.space.Box;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Fingerprint;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Table;
import dev.headroom.telemetry.internal.Subject;
import dev.headroom.telemetry.log.LogEvent;

/** Passes what happens in the table on to the pool, the spill file and the journal. */
record Bookkeeper(
    Guard guard, Journal journal, Lending lending, SpillFile spillFile, Digests digests)
    implements Table.Listener {
  @Override
  public void placed(Frame frame) {
    lending.occupied(frame.slot());
    if (lending.followsBlocks()) {
      Entry entry = frame.body().owner();
      lending.describe(
          frame.slot(),
          frame.owner().family() instanceof Timeline stream ? stream.id() : LogEvent.NONE,
          new Tenant(
              frame.body().subject(),
              frame.span().start(),
              frame.span().length(),
              entry == null ? null : entry.description().origin()));
    }
  }

  @Override
  public void leaving(Frame frame, boolean forGood) {
    if (forGood && frame.isPrefetched()) {
      journal.prefetched(frame, LogEvent.Outcome.WASTED);
    }
    reshaped(frame);
    lending.vacated(frame.slot());
  }

  @Override
  public void reshaped(Frame frame) {
    // Otherwise its view is all of its allocation.
    if (lending.canSlice()) {
      lending.closeView(frame.view());
      frame.setView(null);
    }
  }

  @Override
  public void stored(long onHost, long onDisk) {
    journal.stored(onHost, onDisk);
  }

  @Override
  public void freed(Page.Spilled spilled) {
    spillFile.free(spilled);
  }

  @Override
  public void forgetting(Body body, Fingerprint fingerprint) {
    digests.remove(body, fingerprint);
  }

  @Override
  public void settled(Entry entry) {
    if (entry.isTile()) {
      journal.closed(entry);
    }
    guard.signal();
  }

  @Override
  public Subject tileOpened(Entry root, Box box) {
    return journal.tileOpened(root, box);
  }
}
