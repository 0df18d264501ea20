package dev.headroom.store.internal;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.store.Source;
import dev.headroom.telemetry.internal.Origin;
import dev.headroom.telemetry.internal.Subject;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A tensor, whatever its names and views: what leases on it claim, and where its bytes are. */
final class Entry {
  private static final Shape SCALAR = Shape.of();

  final TensorScope scope;
  final String name;
  final boolean readOnly;
  final long byteSize;
  @Nullable Encoding encoding;

  /** The encoding that it was created with, which it gets in every store that has the codec. */
  final Encoding.@Nullable Name wantedEncoding;

  Storage storage;
  @Nullable Source source;

  /** What its store's reports call it. */
  Subject subject = Subject.UNKNOWN;

  /** Where it was created, if that was sampled. */
  @Nullable Origin origin;

  /** As it was created, for the event log. */
  ElementType type = ElementType.UINT8;

  Shape shape = SCALAR;

  /** The tensors that move with it, itself among them. */
  Map<Entry, StoredTensor> group = Map.of();

  /** Keep storages that it has left alive, while its own leases still read them. */
  @Nullable List<Entry> standIns;

  /** The equal storage that it will share once nothing uses its own. */
  @Nullable Storage twin;

  /** Null unless it has ever been watched. */
  volatile @Nullable Set<ChangeWatch> watches;

  // Claims on all of it are only counted, since storing a reference costs a lease more than that.
  private int claimCount;
  private int wholeReaders;
  private boolean hasWholeWriter;
  private Set<Claim> rangeClaims = Set.of();

  int openNames;
  boolean leasedOnDevice;
  boolean isStandIn;

  /** Whether the entry that it stands in for still has claims. */
  boolean isNeeded;

  /** Whether it is closed, and has left its storage. */
  boolean settled;

  Entry(
      TensorScope scope, String name, boolean readOnly, Storage storage, @Nullable Source source) {
    this.scope = scope;
    this.name = name;
    this.readOnly = readOnly;
    this.storage = storage;
    byteSize = storage.byteSize;
    encoding = storage.encoding;
    wantedEncoding = encoding == null ? null : encoding.name();
    this.source = source;
  }

  void leaveGroup() {
    if (!group.isEmpty()) {
      group.remove(this);
      group = Map.of();
    }
  }

  /** Splits each group that has members both among these entries and elsewhere. */
  static void separateGroups(Set<Entry> entries) {
    for (Entry entry : entries) {
      Map<Entry, StoredTensor> whole = entry.group;
      if (!entries.containsAll(whole.keySet())) {
        Map<Entry, StoredTensor> part = new LinkedHashMap<>(whole);
        part.keySet().retainAll(entries);
        whole.keySet().removeAll(part.keySet());
        part.keySet().forEach(member -> member.group = part);
      }
    }
  }

  /** Exchanges bytes with an entry of another store. Neither is claimed. */
  void changePlaces(Entry other) {
    Place own = leave();
    enter(other.leave());
    other.enter(own);
  }

  private record Place(
      Storage storage,
      @Nullable Source source,
      @Nullable Encoding encoding,
      boolean leased,
      Subject subject) {}

  private Place leave() {
    storage.entries.remove(this);
    return new Place(storage, source, encoding, leasedOnDevice, subject);
  }

  private void enter(Place place) {
    storage = place.storage();
    source = place.source();
    encoding = place.encoding();
    leasedOnDevice = place.leased();
    subject = place.subject();
    storage.entries.add(this);
  }

  boolean isClaimed() {
    return claimCount > 0 || isNeeded;
  }

  void add(Claim claim) {
    count(claim, 1);
    Set<ChangeWatch> watching = claim.isExclusive() ? watches : null;
    if (watching != null) {
      watching.forEach(watch -> watch.noteChangeOf(claim.span()));
    }
    if (!claim.tensor.isWhole) {
      rangeClaims = rangeClaims.isEmpty() ? new LinkedHashSet<>() : rangeClaims;
      rangeClaims.add(claim);
    }
  }

  void remove(Claim claim) {
    count(claim, -1);
    if (!claim.tensor.isWhole) {
      rangeClaims.remove(claim);
    }
  }

  private void count(Claim claim, int sign) {
    claimCount += sign;
    if (claim.tensor.isWhole && claim.isExclusive()) {
      hasWholeWriter = sign > 0;
    } else if (claim.tensor.isWhole) {
      wholeReaders += sign;
    }
  }

  boolean hasConflictWith(Claim claim) {
    return claimCount > 0 && isClaimed(claim.span(), claim.isExclusive());
  }

  boolean isClaimedExclusively(Span span) {
    return isClaimed(span, false);
  }

  private boolean isClaimed(Span span, boolean readersCount) {
    if (hasWholeWriter || (readersCount && wholeReaders > 0)) {
      return !span.isEmpty();
    }
    for (Claim other : rangeClaims) {
      if ((readersCount || other.isExclusive()) && other.span().overlaps(span)) {
        return true;
      }
    }
    return false;
  }
}
