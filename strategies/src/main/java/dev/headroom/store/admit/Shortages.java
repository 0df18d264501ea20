package dev.headroom.store.admit;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.store.move.HostMemory;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Owner;
import dev.headroom.store.table.Page;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.internal.Census;
import dev.headroom.telemetry.internal.Subject;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Counts who holds the store's memory, and words its refusals. */
public final class Shortages {
  private final Machinery with;
  private final Frames frames;
  private final OpenLeases open;
  private final Supplier<Stream<Entry>> tensors;
  private final Map<Subject, Long> overflowBytes = new HashMap<>();

  Shortages(Machinery with, OpenLeases open, Supplier<Stream<Entry>> tensors) {
    this.with = with;
    this.open = open;
    this.tensors = tensors;
    frames = with.table.frames();
  }

  /** Counts the host memory that a region's library holds, which is in no page. */
  void countOverflow(Subject region, long change) {
    overflowBytes.merge(region, change, Long::sum);
    overflowBytes.remove(region, 0L);
  }

  /** Adds all that is on the device, and who has leased it. */
  public void countResident(Census census) {
    countResident(_ -> true, census);
    census.notes.addAll(open.describeHolders(DeviceGrant.class::isInstance));
  }

  private void countResident(Predicate<Frame> included, Census census) {
    for (Frame frame : frames.all()) {
      if (included.test(frame)) {
        long bytes = frame.span().length();
        census.addTensor(frame.body().subject(), bytes);
        census.keptBytes += frame.isKept() ? bytes : 0;
        if (frame.isPinned() && !frame.isKept()) {
          census.leasedBytes += bytes;
          census.leasedRanges++;
        }
        if (!frame.isMovable()) {
          census.immovable.put(frame.slot().offset(), frame.slot().size());
        }
      }
    }
  }

  /** Explains why a scope's device limit has no room for something. */
  OutOfBudgetException ofLimit(Owner owner, String what, long byteSize) {
    long sufficient = owner.pinnedBytes() + owner.keptBytes() + byteSize;
    return ofLimit(owner, byteSize, owner.deviceLimit())
        .sufficientBytes(sufficient)
        .remedy("Raise it to " + new ByteSize(sufficient).roundedUp())
        .build(
            "The device limit of scope '%s', %s, cannot hold %s of %s"
                .formatted(
                    owner.subject().scope(),
                    new ByteSize(owner.deviceLimit()),
                    what,
                    new ByteSize(byteSize)));
  }

  /** Explains why a scope's device limit cannot be as low as that. */
  OutOfBudgetException limitTooLow(Owner owner, long limit) {
    ByteSize resident = new ByteSize(owner.residentBytes());
    return ofLimit(owner, resident.bytes(), limit)
        .sufficientBytes(resident.bytes())
        .remedy(
            "Close its leases and keep less resident, or ask for at least " + resident.roundedUp())
        .build(
            "Scope '%s' has %s on the device that is leased or kept resident, more than %s"
                .formatted(owner.subject().scope(), resident, new ByteSize(limit)));
  }

  private OutOfBudgetException.Builder ofLimit(Owner owner, long requested, long limit) {
    Census census = new Census();
    countResident(frame -> frame.owner() == owner, census);
    return census.explain(
        OutOfBudgetException.builder(OutOfBudgetException.Limit.SCOPE, requested, limit),
        owner.residentBytes(),
        0,
        Math.max(0, limit - owner.residentBytes()));
  }

  /** Explains that the host, and the disk if there is one, cannot take so many more bytes. */
  public RuntimeException offDevice(long byteSize) {
    RuntimeException diskFailure = with.spiller.takeFailure();
    diskFailure = diskFailure != null ? diskFailure : with.relief.takeFailure();
    if (diskFailure != null) {
      return diskFailure;
    }
    HostMemory memory = with.hostMemory;
    boolean diskIsFull = with.spillFile.spareBytes() < memory.pageBytes();
    long diskBudget = with.spillFile.ledger().limit();
    String host =
        memory.machineRefused()
            ? "the machine has no more than " + new ByteSize(memory.ledger().held())
            : "the host budget of %s is full".formatted(new ByteSize(memory.ledger().limit()));
    String disk = "host leases keep the rest from spilling";
    String remedy = "Close host leases first, or raise the host budget";
    if (!overflowBytes.isEmpty() && hostLeases().allMatch(lease -> lease.isPreparing)) {
      disk = "what has overflowed from regions cannot spill";
      remedy = "Free that first, or raise the host budget";
    }
    if (diskBudget == 0) {
      disk = "there is no disk budget";
      remedy =
          hostLeasesLeaveNoRoom(byteSize)
              ? remedy
              : "Give a disk budget, raise the host budget, or close tensors that are no longer needed";
    } else if (diskIsFull) {
      disk = "the disk budget of %s is used up".formatted(new ByteSize(diskBudget));
      remedy =
          hostLeasesLeaveNoRoom(byteSize)
              ? remedy
              : "Raise the disk budget or the host budget, or close tensors that are no longer needed";
    }
    return (diskBudget == 0 || !diskIsFull ? ofHost(byteSize) : ofDisk(byteSize))
        .remedy(remedy)
        .build(
            "No room off the device for %s more: %s, and %s"
                .formatted(new ByteSize(byteSize), host, disk));
  }

  /** Whether host leases hold so much that spilling all else would not make room. */
  private boolean hostLeasesLeaveNoRoom(long requested) {
    long leased = hostLeases().filter(lease -> !lease.isPreparing).mapToLong(Grant::byteSize).sum();
    long spillable =
        onHost().filter(page -> !page.isPinned()).mapToLong(Shortages::hostBytes).sum();
    return leased > spillable && spillable + with.hostMemory.spareBytes() < requested;
  }

  /** Starts a refusal by the host budget. */
  OutOfBudgetException.Builder ofHost(long requested) {
    Census census = new Census();
    onHost()
        .forEach(
            page -> {
              census.addTensor(page.body().subject(), hostBytes(page));
              census.leasedBytes += page.isPinned() ? hostBytes(page) : 0;
            });
    // Host leases that write, or gather, own their memory outside any page.
    long lent = hostLeases().mapToLong(lease -> lease.countOwned(census)).sum();
    census.leasedBytes += lent;
    overflowBytes.forEach(census::addTensor);
    long overflowed = overflowBytes.values().stream().mapToLong(Long::longValue).sum();
    census.notes.addAll(open.describeHolders(HostGrant.class::isInstance));
    return census.explain(
        OutOfBudgetException.builder(
            OutOfBudgetException.Limit.HOST, requested, with.hostMemory.ledger().limit()),
        with.table.pages().host().storedBytes() + lent + overflowed,
        with.hostMemory.unusedBytes(),
        with.hostMemory.largestFreeBytes());
  }

  private OutOfBudgetException.Builder ofDisk(long requested) {
    Census census = new Census();
    tensors
        .get()
        .flatMap(entry -> Stream.concat(Stream.of(entry), Tiles.of(entry).stream()))
        .flatMap(entry -> entry.body().blocksIn(entry.body().whole()).stream())
        .flatMap(block -> Stream.ofNullable(block.page()))
        .distinct()
        .forEach(
            page -> {
              Page.Spilled spilled = page.disk();
              census.addTensor(page.body().subject(), spilled == null ? 0 : spilled.length());
            });
    return census.explain(
        OutOfBudgetException.builder(
            OutOfBudgetException.Limit.DISK, requested, with.spillFile.ledger().limit()),
        with.table.pages().disk().storedBytes(),
        with.spillFile.unusedBytes(),
        with.spillFile.largestFreeBytes());
  }

  private Stream<HostGrant> hostLeases() {
    return open.stream().filter(HostGrant.class::isInstance).map(HostGrant.class::cast);
  }

  private Stream<Page> onHost() {
    return Stream.concat(with.table.pages().droppable(), with.table.pages().sole());
  }

  private static long hostBytes(Page page) {
    return Objects.requireNonNull(page.host()).length();
  }
}
