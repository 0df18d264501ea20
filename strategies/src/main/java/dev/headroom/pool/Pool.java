package dev.headroom.pool;

import dev.headroom.api.Budget;

/** Holds a device's memory for buffers and tensors alike. Any thread may use it. */
public interface Pool {
  /**
   * Changes the device budget. Lowering it evicts tensors, and returns once no more is held.
   *
   * @throws dev.headroom.api.OutOfBudgetException if buffers and leases hold more; the old budget
   *     then stays
   */
  void setBudget(Budget budget);

  /** A snapshot of its counters. */
  PoolStatistics statistics();
}
