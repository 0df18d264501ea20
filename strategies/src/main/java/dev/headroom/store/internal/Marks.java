package dev.headroom.store.internal;

/** What the user has said about evicting a tensor. */
record Marks(boolean keepResident, int priority, boolean discardable) {
  static final Marks NONE = new Marks(false, 0, false);

  /** Sharing and unsharing change a tensor's address, and a discard would hit all who share. */
  boolean allowSharing() {
    return !keepResident && !discardable;
  }
}
