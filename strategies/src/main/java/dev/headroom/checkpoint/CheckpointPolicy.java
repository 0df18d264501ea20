package dev.headroom.checkpoint;

import dev.headroom.internal.Providers;
import java.util.List;

/**
 * Chooses which activations to keep, offload and recompute. Found by {@link
 * java.util.ServiceLoader}, or passed in. A policy is immutable, and any thread may use it. An
 * executor calls it between passes, with no lock held, and passes on what it throws.
 */
public interface CheckpointPolicy {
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

  /**
   * Whether its schedule depends on the stages' sizes and costs, and not on their number alone. If
   * so, an executor times its first passes, which makes them wait for the stream.
   */
  default boolean usesSizesAndCosts() {
    return true;
  }

  /**
   * Whether it also looks at {@link Chain#offloadRate()}, {@link Chain#fetchRate()} and {@link
   * Chain#offloadRoomBytes()}. If so, an executor measures those when not everything fits.
   */
  default boolean usesLinkRates() {
    return false;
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
