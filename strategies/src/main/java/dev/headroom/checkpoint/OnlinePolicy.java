package dev.headroom.checkpoint;

import dev.headroom.api.Tier;
import java.util.stream.Collectors;

/** A policy that can also decide as a pass goes, without knowing the chain. */
public interface OnlinePolicy extends CheckpointPolicy {
  /**
   * Like {@link CheckpointPolicy#named}.
   *
   * @throws IllegalArgumentException also if the policy needs the whole chain
   */
  static OnlinePolicy named(String name) {
    if (CheckpointPolicy.named(name) instanceof OnlinePolicy online) {
      return online;
    }
    throw new IllegalArgumentException(
        "The checkpoint policy '%s' needs the whole chain; to decide as a pass goes, choose from %s"
            .formatted(
                name,
                CheckpointPolicy.all().stream()
                    .filter(OnlinePolicy.class::isInstance)
                    .map(CheckpointPolicy::name)
                    .collect(Collectors.joining(", "))));
  }

  /**
   * Whether to keep an operation's output.
   *
   * @param operation its number, where 0 stands for the input of the pass
   * @param bytesInUse what is held, with that output
   */
  boolean keeps(long operation, long bytesInUse, long budgetBytes);

  /** Where what it keeps should wait. */
  default Tier tier() {
    return Tier.DEVICE;
  }
}
