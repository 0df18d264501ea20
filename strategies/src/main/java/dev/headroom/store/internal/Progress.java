package dev.headroom.store.internal;

/** How an attempt to free memory ended. */
enum Progress {
  /** Something was freed. */
  MADE,

  /** A worker will free something; wait on the {@link Monitor}, and try again. */
  PENDING,

  /** The tiers below are full. */
  NO_ROOM_BELOW,

  /** Nothing is left that could be freed. */
  EXHAUSTED
}
