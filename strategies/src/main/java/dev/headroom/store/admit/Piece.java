package dev.headroom.store.admit;

import dev.headroom.api.DeviceMemory;
import org.jspecify.annotations.Nullable;

/** What a region knows of an allocation. */
final class Piece {
  State state;

  /** The lease under which it was made, while that is open. */
  @Nullable RegionLease maker;

  @Nullable DeviceMemory view;

  enum State {
    /** Its frames are being found, or it has overflowed. */
    UNPLACED,
    /** The table does not know of it. */
    FRESH,
    IN_TABLE,
    /** It was freed in a capture, and needs memory but has no contents. */
    OF_GRAPH
  }

  Piece(State state, @Nullable RegionLease maker) {
    this.state = state;
    this.maker = maker;
  }
}
