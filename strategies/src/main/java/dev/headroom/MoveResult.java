package dev.headroom;

import java.util.List;

/**
 * What {@link Headroom#moveTo} left behind. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface MoveResult {
  /**
   * What keeps one scope from moving. Immutable; {@code toString()} gives the scope and the reason.
   *
   * <p>Only Headroom implements it, so it may gain methods.
   */
  interface Obstacle {
    /** The name of the scope. */
    String scope();

    /** What is still open, in words for people. */
    String reason();
  }

  /** One for each scope that stayed behind, sorted by the scopes' names. */
  List<Obstacle> obstacles();

  /** Whether every scope has moved, so that closing the old runtime frees none. */
  default boolean isComplete() {
    return obstacles().isEmpty();
  }
}
