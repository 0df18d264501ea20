package dev.headroom.api;

/**
 * Bytes with a name, element type and shape, whose place Headroom chooses. Kernels reach it through
 * a {@link Lease}. Its owner or its scope closes it.
 */
public interface Tensor extends AutoCloseable {
  /** Its name, unique in its scope. */
  String name();

  /** What each element is. */
  ElementType elementType();

  /** Its dimensions. */
  Shape shape();

  /** The size of its contents. */
  long byteSize();

  /** Whether the other is this tensor, or another name for the same bytes. */
  boolean sharesStorageWith(Tensor other);

  /**
   * Frees it on every tier, without waiting. Enqueued kernels and copies still finish safely.
   *
   * @throws IllegalStateException if a lease on it is open; it then stays whole
   */
  @Override
  void close();
}
