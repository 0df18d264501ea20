package dev.headroom.store.internal;

/** What the user has said about evicting a tensor. */
record Marks(boolean keepResident, int priority, boolean discardable) {
  static final Marks NONE = new Marks(false, 0, false);
}
