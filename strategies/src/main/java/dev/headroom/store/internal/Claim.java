package dev.headroom.store.internal;

import dev.headroom.api.DeviceMemory;
import org.jspecify.annotations.Nullable;

/** One tensor's part in a lease or a copy, from asking for it until the end. */
final class Claim {
  final StoredTensor tensor;
  final Access access;

  /** The window that it has pinned. */
  @Nullable Window window;

  /** Its view of a window that is larger than the tensor's range. */
  @Nullable DeviceMemory slice;

  /** Whether a device lease had to find it a window. */
  boolean missed;

  Claim(StoredTensor tensor, Access access) {
    this.tensor = tensor;
    // No bytes can change, and such a claim excludes no one.
    this.access = tensor.isEmpty ? Access.READ : access;
  }

  Entry entry() {
    return tensor.entry;
  }

  Storage storage() {
    return tensor.entry.storage;
  }

  Span span() {
    return tensor.span;
  }

  boolean isExclusive() {
    return access != Access.READ;
  }

  boolean needsContents() {
    return access != Access.WRITE;
  }

  boolean conflictsWith(Claim other) {
    return entry() == other.entry()
        && (isExclusive() || other.isExclusive())
        && span().overlaps(other.span());
  }
}
