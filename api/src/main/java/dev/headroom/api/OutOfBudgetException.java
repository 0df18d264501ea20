package dev.headroom.api;

import java.util.OptionalLong;

/** A request cannot be met within a budget. No data is lost, and the runtime stays usable. */
public final class OutOfBudgetException extends HeadroomException {
  private static final long serialVersionUID = 1;

  /** Which budget stood in the way. */
  public enum Limit {
    DEVICE,
    HOST,
    DISK,
    SCOPE
  }

  private final Limit limit;
  private final long requestedBytes;
  private final long budgetBytes;
  private final long sufficientBytes;
  private final boolean retriable;

  private OutOfBudgetException(Builder builder, String message) {
    super(message);
    limit = builder.limit;
    requestedBytes = builder.requestedBytes;
    budgetBytes = builder.budgetBytes;
    sufficientBytes = builder.sufficientBytes;
    retriable = builder.retriable;
  }

  /** Starts describing a request that a budget cannot meet. */
  public static Builder builder(Limit limit, long requestedBytes, long budgetBytes) {
    return new Builder(limit, requestedBytes, budgetBytes);
  }

  /** Which budget stood in the way. */
  public Limit limit() {
    return limit;
  }

  /** What was asked for. */
  public long requestedBytes() {
    return requestedBytes;
  }

  /** The budget at the time. */
  public long budgetBytes() {
    return budgetBytes;
  }

  /** A budget under which this request would have been met, if one is known. */
  public OptionalLong sufficientBytes() {
    return sufficientBytes < 0 ? OptionalLong.empty() : OptionalLong.of(sufficientBytes);
  }

  /** Whether other threads hold the memory, so that closing one's leases and retrying can work. */
  public boolean isRetriable() {
    return retriable;
  }

  /** Collects the facts, on one thread. */
  public static final class Builder {
    private final Limit limit;
    private final long requestedBytes;
    private final long budgetBytes;
    private long sufficientBytes = -1;
    private boolean retriable;

    private Builder(Limit limit, long requestedBytes, long budgetBytes) {
      this.limit = limit;
      this.requestedBytes = requestedBytes;
      this.budgetBytes = budgetBytes;
    }

    /** Sets {@link OutOfBudgetException#sufficientBytes()}. */
    public Builder sufficientBytes(long bytes) {
      sufficientBytes = bytes;
      return this;
    }

    /** Sets {@link OutOfBudgetException#isRetriable()}. */
    public Builder retriable(boolean retriable) {
      this.retriable = retriable;
      return this;
    }

    /** Returns the exception, whose message names the cause and the remedy. */
    public OutOfBudgetException build(String message) {
      return new OutOfBudgetException(this, message);
    }
  }
}
