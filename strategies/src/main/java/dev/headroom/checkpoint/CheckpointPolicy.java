package dev.headroom.checkpoint;

import dev.headroom.internal.Providers;
import java.util.List;

/**
 * Chooses which activations to keep, offload and recompute. Found by {@link
 * java.util.ServiceLoader}, or passed in. A policy is immutable, and any thread may use it.
 */
public interface CheckpointPolicy {
  /** What a policy's schedule depends on, which tells an executor what to measure. */
  enum Input {
    /** The number of stages alone. */
    LENGTH,
    /** Their sizes and costs too. */
    STAGES,
    /** The rates of the link, and the room beyond it, too. */
    LINK
  }

  /**
   * Finds a policy by a name in any letter case, with its argument after a colon, as in {@code
   * every:4}.
   *
   * @throws IllegalArgumentException if there is none, or it refuses the argument
   */
  static CheckpointPolicy named(String name) {
    List<String> parts = List.of(name.split(":", 2));
    CheckpointPolicy policy = providers().named(parts.getFirst());
    return parts.size() == 1 ? policy : policy.withArgument(parts.getLast().strip());
  }

  /** The policies that {@link java.util.ServiceLoader} finds, sorted by name. */
  static List<CheckpointPolicy> all() {
    return providers().all();
  }

  private static Providers<CheckpointPolicy> providers() {
    return Providers.load(
        CheckpointPolicy.class, "checkpoint policy", CheckpointPolicy::name, List.of());
  }

  /** The name that users choose it by, in lower case, with its argument if it was given one. */
  String name();

  /**
   * Returns its schedule for a budget. If it has none that fits, it returns its smallest, whose
   * peak is a budget that it can meet. {@link Schedule#plan} turns that into an error.
   */
  Schedule schedule(Chain chain, long budgetBytes);

  /** What it looks at. */
  default Input input() {
    return Input.STAGES;
  }

  /**
   * Returns a policy like this one with the setting that follows the colon in a name.
   *
   * @throws IllegalArgumentException if it takes none, or not this one
   */
  default CheckpointPolicy withArgument(String argument) {
    throw new IllegalArgumentException(
        "The checkpoint policy '%s' takes no argument; leave out ':%s'"
            .formatted(name(), argument));
  }
}
