package dev.headroom.shard;

import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Connects the ranks of a {@link Job}. Found by {@link java.util.ServiceLoader} or passed in, and
 * chosen by name. Any thread may call it, and there is nothing to close.
 *
 * <p>A provider only moves bytes. Checking that the ranks agree, and adding, are done above it.
 */
public interface Collectives {
  /** The name of the default provider, whose ranks are threads of one process. */
  String IN_PROCESS = "in-process";

  /** The name that users choose it by, in lower case. */
  String name();

  /** Why it cannot be used, with the remedy; empty if it can. Never throws. */
  default Optional<String> unavailableReason() {
    return Optional.empty();
  }

  /**
   * This process's rank, if a launcher that this provider knows started it. It is cheap, and loads
   * nothing. {@link Job#join(int)} prefers a provider that answers.
   */
  default OptionalInt launchedRank() {
    return OptionalInt.empty();
  }

  /**
   * Connects this process to a new job. It may wait for the other processes.
   *
   * @param ranks how many ranks this process is to hold, at least 1
   * @return one transport for each, in rank order; the caller closes them
   * @throws IllegalArgumentException if a process cannot hold that many
   * @throws CollectiveException if connecting fails
   */
  List<Transport> connect(int ranks);
}
