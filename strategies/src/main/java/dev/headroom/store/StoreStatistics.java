package dev.headroom.store;

import java.time.Duration;

/** A store's counters at one moment. Immutable. */
public interface StoreStatistics {
  /** The sizes of all open tensors, wherever they are. Aliases count once. */
  long tensorBytes();

  /**
   * The highest sum so far of the tensors that had contents other than their first zeros: the
   * device memory that tensors would have needed with no budget.
   */
  long peakUsedTensorBytes();

  /** The sizes of the tensors that have device memory. */
  long residentBytes();

  /** The host budget. */
  long hostBudgetBytes();

  /** The pinned memory held from the backend, in whole pages, staging included. */
  long hostReservedBytes();

  /** The highest {@link #hostReservedBytes()} so far. */
  long peakHostReservedBytes();

  /** The bytes of all uploads enqueued so far. */
  long bytesToDevice();

  /** The bytes of all downloads enqueued so far. */
  long bytesFromDevice();

  /** How often a tensor was taken off the device. */
  long evictions();

  /**
   * The time that callers spent blocked in acquiring leases: for sources, for other leases, or for
   * the device to give up memory. A stream's wait for an upload does not block a caller.
   */
  Duration blockedTime();
}
