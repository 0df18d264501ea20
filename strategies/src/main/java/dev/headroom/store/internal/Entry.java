package dev.headroom.store.internal;

import dev.headroom.store.Source;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A tensor, whatever its names and views: what leases on it claim, and where its bytes are. */
final class Entry {
  final TensorScope scope;
  final String name;
  final boolean readOnly;
  final long byteSize;
  final @Nullable Encoding encoding;
  final List<Claim> claims = new ArrayList<>(2);
  Storage storage;
  @Nullable Source source;

  /** The tensors that move with it, itself among them. */
  List<StoredTensor> group = List.of();

  /** Keep storages that it has left alive, while its own leases still read them. */
  List<Entry> standIns = List.of();

  /** The equal storage that it will share once nothing uses its own. */
  @Nullable Storage twin;

  int openNames;
  boolean leasedOnDevice;
  boolean isStandIn;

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
    this.source = source;
  }

  void leaveGroup() {
    if (!group.isEmpty()) {
      group.removeIf(member -> member.entry == this);
      group = List.of();
    }
  }

  boolean isClaimedExclusively(Span span) {
    return claims.stream().anyMatch(claim -> claim.isExclusive() && claim.span().overlaps(span));
  }
}
