package dev.headroom.pool;

import dev.headroom.api.Buffer;

/**
 * Buffers whose ids and sizes are known in advance, such as gradients. Any thread may use it. Its
 * creator or its scope closes it.
 *
 * <p>A use of a buffer lasts from {@link #get} until that buffer is closed, and starts with zeros.
 * An id that was not declared throws {@link IllegalArgumentException}.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 *
 * @param <K> the type of the ids
 */
public interface DeclaredBuffers<K> extends AutoCloseable {
  /**
   * Returns the buffer that is in use for an id, or else starts a use.
   *
   * @throws dev.headroom.api.OutOfBudgetException if it needs memory, and there is no room
   */
  Buffer get(K id);

  /** Whether an id holds memory now. */
  boolean isAllocated(K id);

  /** Closes every buffer that is in use, as at the end of a training step. */
  void releaseAll();

  /** Ends all uses and frees all memory, without waiting. Closing twice does nothing. */
  @Override
  void close();
}
