package dev.headroom.checkpoint;

/** A key that stands alone. Being hidden, it also keeps switches over keys open to new kinds. */
record PlainKey(String id) implements ActivationKey {
  @Override
  public String toString() {
    return id;
  }
}
