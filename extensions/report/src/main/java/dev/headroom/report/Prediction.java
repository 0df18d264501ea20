package dev.headroom.report;

/**
 * The traffic that a logged run is expected to have within another device budget, if the program
 * makes the same requests there. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Prediction {
  /** The device budget, with what is set aside. */
  long budgetBytes();

  /** Whether every request found room. If not, the traffic is given as 0. */
  boolean fits();

  /** The bytes of all uploads. */
  long bytesToDevice();

  /** The bytes of all downloads. */
  long bytesFromDevice();

  /** The share of the log's leased bytes, from 0 to 1, that was replayed and not extrapolated. */
  double replayedShare();
}
