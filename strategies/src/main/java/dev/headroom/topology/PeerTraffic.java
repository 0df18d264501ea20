package dev.headroom.topology;

import java.time.Duration;
import java.util.OptionalDouble;

/**
 * Counts the copies between different devices that have finished. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface PeerTraffic {
  /** The copies, each counted once however many chunks it had. Empty ones do not count. */
  long transfers();

  /** Those of them that were staged. */
  long stagedTransfers();

  /** The bytes that they copied. */
  long bytes();

  /** Those bytes, with each piece that a codec took counted at its encoded size. */
  long encodedBytes();

  /**
   * The sum of their times on the host's clock, each from when both sides were ready until its end
   * was seen.
   */
  Duration time();

  /** Their bytes over their time; empty before the first. */
  default OptionalDouble meanBytesPerSecond() {
    return time().isZero()
        ? OptionalDouble.empty()
        : OptionalDouble.of(bytes() * 1e9 / time().toNanos());
  }
}
