package dev.headroom.api;

import java.io.Serializable;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A request cannot be met within a budget. No data is lost, and the runtime stays usable.
 *
 * <p>The message's first line is the {@link #summary()}, and further lines give the other facts.
 * The figures are those of the tier or scope whose {@link #limit()} it was. The pool and the store
 * always give them; a planner, which holds no memory, does not. Any thread may read them.
 */
public final class OutOfBudgetException extends HeadroomException {
  private static final long serialVersionUID = 1;
  private static final long UNKNOWN = -1;

  /** Which budget stood in the way. */
  public enum Limit {
    DEVICE,
    HOST,
    DISK,
    SCOPE
  }

  /**
   * A scope that holds memory. Immutable.
   *
   * <p>Only Headroom implements it, so it may gain methods.
   */
  public interface Owner extends Serializable {
    /** The scope's name. */
    String scope();

    /** All that it holds. */
    long byteSize();

    /** The largest few of the things that it holds. */
    List<Part> largest();
  }

  /**
   * A scope's buffers, or its tensors whose names differ only in their numbers. Immutable.
   *
   * <p>Only Headroom implements it, so it may gain methods.
   */
  public interface Part extends Serializable {
    /** The name of the largest of the tensors; empty for buffers. */
    Optional<String> tensor();

    /** How many there are. */
    long count();

    /** What they hold together. */
    long byteSize();
  }

  /** A way of reclaiming memory, cheapest first. */
  public enum Step {
    /** Searching the memory that is free, or soon will be. */
    FREE_MEMORY("searching free memory"),
    /** Giving idle memory back to the backend, or remapping it. */
    IDLE_MEMORY("releasing idle memory"),
    /** Moving tensors together. */
    COMPACTION("compacting"),
    /** Taking tensors off the device. */
    EVICTION("evicting"),
    /** Writing pages from the host to the disk. */
    SPILLING("spilling to disk"),
    /** Waiting for other threads' leases. */
    WAITING("waiting for other threads");

    private final String words;

    Step(String words) {
      this.words = words;
    }
  }

  /**
   * A step that was taken while the request was served. Immutable.
   *
   * <p>Only Headroom implements it, so it may gain methods.
   */
  public interface Attempt extends Serializable {
    /** What was done. */
    Step step();

    /** The bytes that it freed or moved. */
    long byteSize();
  }

  /** A copy, which nothing changes. */
  private final Builder facts;

  private final String problem;

  private OutOfBudgetException(Builder facts, String problem) {
    super(facts.summary(problem) + facts.details());
    this.facts = facts;
    this.problem = problem;
  }

  /** Starts describing a request that a budget cannot meet. */
  public static Builder builder(Limit limit, long requestedBytes, long budgetBytes) {
    return new Builder(limit, requestedBytes, budgetBytes);
  }

  /** Starts describing another request, which the same state of the same budget cannot meet. */
  public Builder restate(long requestedBytes) {
    return facts.forRequest(requestedBytes);
  }

  /** The same refusal, with what reclaiming tried. */
  public OutOfBudgetException withAttempts(List<Attempt> attempts) {
    Builder copy = facts.copy();
    copy.attempts = attempts.toArray(Attempt[]::new);
    return copy.build(problem);
  }

  /** The cause and the remedy, in one line. */
  public String summary() {
    return facts.summary(problem);
  }

  /** The one change that is most likely to help, if it was given apart from the cause. */
  public Optional<String> remedy() {
    return Optional.ofNullable(facts.remedy);
  }

  /** Which budget stood in the way. */
  public Limit limit() {
    return facts.limit;
  }

  /** What was asked for. */
  public long requestedBytes() {
    return facts.requestedBytes;
  }

  /** The budget at the time. */
  public long budgetBytes() {
    return facts.budgetBytes;
  }

  /**
   * A budget under which this request would be met as things lie now, if one is known. Later
   * requests may need more. So may a new run, whose memory is laid out differently; the {@linkplain
   * #remedy remedy} then gives a second figure.
   */
  public OptionalLong sufficientBytes() {
    return known(facts.sufficientBytes);
  }

  /** The part of the live bytes that open leases and running loads held. */
  public OptionalLong leasedBytes() {
    return known(facts.leasedBytes);
  }

  /** What buffers and tensors held. On the host, staging is left out. */
  public OptionalLong liveBytes() {
    return known(facts.liveBytes);
  }

  /** What counted against the budget, but was free. */
  public OptionalLong cachedBytes() {
    return known(facts.cachedBytes);
  }

  /** The longest run of cached bytes; for a scope, the room within its limit. */
  public OptionalLong largestFreeBlockBytes() {
    return known(facts.largestFreeBytes);
  }

  /** The few scopes that held most, largest first. */
  public List<Owner> owners() {
    return List.of(facts.owners);
  }

  /** What reclaiming tried meanwhile, for any thread; nothing if that could not have made room. */
  public List<Attempt> attempts() {
    return List.of(facts.attempts);
  }

  /** Whether other threads hold the memory, so that closing one's leases and retrying can work. */
  public boolean isRetriable() {
    return facts.retriable;
  }

  private static OptionalLong known(long bytes) {
    return bytes < 0 ? OptionalLong.empty() : OptionalLong.of(bytes);
  }

  private static String describe(Owner owner) {
    return "'%s' holds %s: ".formatted(owner.scope(), new ByteSize(owner.byteSize()))
        + owner.largest().stream()
            .map(OutOfBudgetException::describe)
            .collect(Collectors.joining(", "));
  }

  private static String describe(Part part) {
    long count = part.count();
    String what =
        part.tensor()
            .map(name -> (count == 1 ? "tensor '" : count + " tensors like '") + name + "'")
            .orElse(count + (count == 1 ? " buffer" : " buffers"));
    return new ByteSize(part.byteSize()) + " in " + what;
  }

  private static String describe(Attempt attempt) {
    long bytes = attempt.byteSize();
    return attempt.step().words + (bytes == 0 ? "" : " (" + new ByteSize(bytes) + ")");
  }

  /** Collects the facts, on one thread. */
  public static final class Builder implements Serializable {
    private static final long serialVersionUID = 1;

    private final Limit limit;
    private final long requestedBytes;
    private final long budgetBytes;
    private long sufficientBytes = UNKNOWN;
    private long leasedBytes = UNKNOWN;
    private long liveBytes = UNKNOWN;
    private long cachedBytes = UNKNOWN;
    private long largestFreeBytes = UNKNOWN;
    private Owner[] owners = {};
    private Attempt[] attempts = {};
    private String notes = "";
    private @Nullable String remedy;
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

    /** Sets the figures of what was held, in bytes. */
    public Builder usage(long leased, long live, long cached, long largestFree) {
      leasedBytes = leased;
      liveBytes = live;
      cachedBytes = cached;
      largestFreeBytes = largestFree;
      return this;
    }

    /** Sets {@link OutOfBudgetException#owners()}. */
    public Builder owners(List<Owner> largestFirst) {
      owners = largestFirst.toArray(Owner[]::new);
      return this;
    }

    /** Adds a line to the message, after the owners. */
    public Builder note(String line) {
      notes += "\n  " + line;
      return this;
    }

    /** Sets {@link OutOfBudgetException#remedy()}, which follows the cause as a sentence. */
    public Builder remedy(String remedy) {
      this.remedy = remedy;
      return this;
    }

    /** Sets {@link OutOfBudgetException#isRetriable()}. */
    public Builder retriable(boolean retriable) {
      this.retriable = retriable;
      return this;
    }

    /** Returns the exception. The text names the cause, and the remedy unless that was set. */
    public OutOfBudgetException build(String problem) {
      return new OutOfBudgetException(copy(), problem);
    }

    private Builder forRequest(long bytes) {
      Builder other = new Builder(limit, bytes, budgetBytes);
      other.owners = owners;
      other.attempts = attempts;
      other.notes = notes;
      return other.usage(leasedBytes, liveBytes, cachedBytes, largestFreeBytes);
    }

    private Builder copy() {
      Builder copy = forRequest(requestedBytes).sufficientBytes(sufficientBytes);
      copy.remedy = remedy;
      return copy.retriable(retriable);
    }

    private String summary(String problem) {
      return remedy == null ? problem : problem + ". " + remedy;
    }

    private String details() {
      if (Math.min(Math.min(leasedBytes, liveBytes), Math.min(cachedBytes, largestFreeBytes)) < 0) {
        return notes;
      }
      StringBuilder text =
          new StringBuilder(
              "\n  %s live, of which %s leased; %s cached; the largest free block is %s"
                  .formatted(
                      new ByteSize(liveBytes),
                      new ByteSize(leasedBytes),
                      new ByteSize(cachedBytes),
                      new ByteSize(largestFreeBytes)));
      for (Owner owner : owners) {
        text.append("\n  ").append(describe(owner));
      }
      text.append(notes);
      text.append(attempts.length == 0 ? "\n  reclaiming could not have made room" : "\n  tried ");
      for (int i = 0; i < attempts.length; i++) {
        text.append(i == 0 ? "" : ", ").append(describe(attempts[i]));
      }
      return text.toString();
    }
  }
}
