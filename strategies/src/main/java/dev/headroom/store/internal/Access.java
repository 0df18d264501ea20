package dev.headroom.store.internal;

/** What a lease does with a tensor. */
enum Access {
  READ,
  UPDATE,
  WRITE;

  /** The access that serves both. */
  Access and(Access other) {
    return this == other ? this : UPDATE;
  }
}
