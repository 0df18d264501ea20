package dev.headroom.pool;

/**
 * A {@link Placement}'s index of free ranges, which never overlap. The pool calls it from one
 * thread at a time, and nobody closes it. Calls come under the pool's locks, so they must be quick,
 * and must neither block, throw nor call Headroom.
 *
 * <p>The pool names each range by an id. Ids start at 0 and are reused, so they can index an array.
 */
public interface FreeRanges {
  /** What {@link #find} returns when no range is large enough. */
  int NONE = -1;

  /** Adds a range of at least one byte. */
  void add(int id, long offset, long byteSize);

  /** Removes a range, given as it was added. */
  void remove(int id, long offset, long byteSize);

  /**
   * Chooses a range of at least a size, and leaves it in the index. The block goes at its start.
   *
   * @return its id, or {@link #NONE} if no range is large enough. An id of no such range fails the
   *     request with {@link IllegalStateException}.
   */
  int find(long byteSize);
}
