package dev.headroom.checkpoint;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.TierStatistics;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Keeps activations for a program that drives its own loop, as a pipeline does. It keeps those that
 * a policy chooses, and recomputes the others when they are loaded. Any thread may use it, and its
 * creator closes it. Once it is closed, creating, saving, loading and relieving throw {@link
 * IllegalStateException}. It follows its scope through {@link Headroom#moveTo}.
 *
 * {@snippet :
 * Activation x = activations.save(ActivationKey.of(0, microBatch), input);
 * for (int layer = 1; layer <= layers; layer++) {
 *   ActivationKey.Layer key = ActivationKey.of(layer, microBatch);
 *   try (Activation previous = x) {
 *     x = activations.save(key, forward(key, previous.tensor()));
 *   }
 * }
 * x.close();
 * }
 */
public final class ActivationStore implements AutoCloseable {
  /** Makes an activation again. It is called on the thread that loads, with no lock held. */
  @FunctionalInterface
  public interface Recomputation {
    /**
     * Returns a new tensor with the same bits as the one that was saved.
     *
     * @param previous the activation of the layer before, of the same micro-batch and rank
     */
    Tensor recompute(ActivationKey.Layer key, Tensor previous);
  }

  /** What the recomputation on this thread has created, to be closed if it fails. */
  private static final ThreadLocal<@Nullable List<Tensor>> madeByRecomputation =
      new ThreadLocal<>();

  private record Counters(
      long bytes, long peakBytes, Map<Tier, Long> byTier, long misses, long recomputations)
      implements ActivationStatistics {
    @Override
    public long hits(Tier tier) {
      return byTier.getOrDefault(tier, 0L);
    }
  }

  private final Preset preset;
  private final OnlinePolicy policy;
  private final @Nullable ByteSize budget;
  private final @Nullable Recomputation recomputation;
  private final Scope scope;
  private final Slots slots;
  private final Hold.Keeper keeper;
  private final Map<Tier, Long> hits = new EnumMap<>(Tier.class);
  private long misses;
  private long recomputations;
  private boolean closed;

  private ActivationStore(Builder builder) {
    preset = builder.preset;
    policy = builder.policy != null ? builder.policy : preset.policy();
    budget = builder.budget;
    recomputation = builder.recomputation;
    scope = builder.headroom.newScope("activation store");
    slots = new Slots(scope, TimeUnit.NANOSECONDS.convert(builder.retention), builder.clock);
    keeper = new Hold.Keeper(this, slots, scope, policy.tier());
  }

  /** Starts from the defaults. */
  public static Builder builder(Headroom headroom) {
    return new Builder(headroom);
  }

  /** Creates a tensor of zeros to save under a key, or to return from the recomputation. */
  public synchronized Tensor tensor(ActivationKey key, ElementType type, Shape shape) {
    requireOpen();
    Tensor tensor = Holdings.newTensor(scope, key.toString(), type, shape);
    Optional.ofNullable(madeByRecomputation.get()).ifPresent(made -> made.add(tensor));
    return tensor;
  }

  /**
   * Takes over a tensor, which must not change any more. The policy decides whether it stays once
   * the result is closed; it always does if the layer before is not saved. The tensor's scope must
   * outlive the key.
   *
   * @throws IllegalArgumentException if the key is taken, a later layer is saved already, or the
   *     tensor is not the caller's to give; it then stays the caller's
   */
  public synchronized Activation save(ActivationKey key, Tensor tensor) {
    Objects.requireNonNull(key, "key");
    requireOpen();
    if (slots.find(key) != null) {
      throw new IllegalArgumentException(
          "The activation of %s is saved already; release it first".formatted(key));
    }
    requireGivable(key, tensor);
    Slot slot = new Slot(key, tensor);
    int number = slots.add(slot);
    slots.fill(slot, tensor);
    slot.holders++;
    slot.isCheckpoint = slot.previous == null || recomputation == null || policyKeeps(number);
    return new Hold(keeper, slot, false);
  }

  /**
   * Finds an activation on the device, the host or the disk, and starts bringing it to the device.
   * If it is on none, it is recomputed from the nearest earlier one that is.
   *
   * @throws NoSuchElementException if the key was never saved, or has been released
   */
  public Activation load(ActivationKey key) {
    Objects.requireNonNull(key, "key");
    Deque<Slot> missing = new ArrayDeque<>();
    Hold held = holdNearest(key, missing);
    try {
      for (Slot slot : missing) {
        try (Hold previous = held) {
          held = recompute(slot, previous.tensor());
        }
      }
      scope.store().prefetch(List.of(held.tensor()));
      return held;
    } catch (RuntimeException | Error e) {
      try (Hold _ = held) {
        throw e;
      }
    }
  }

  /** How many keys can be loaded, whether or not their activations are kept. */
  public synchronized int count() {
    return slots.count();
  }

  /**
   * Forgets a key, if it is there. Here and below, a tensor that is held stays until it is let go.
   *
   * @throws IllegalStateException if the next layer's activation is recomputed from it
   */
  public synchronized void release(ActivationKey key) {
    Objects.requireNonNull(key, "key");
    Slot slot = slots.find(key);
    if (slot == null) {
      return;
    }
    if (slots.isNeededByNext(slot)) {
      throw new IllegalStateException(
          "The next layer is recomputed from %s; release the later layers first".formatted(key));
    }
    slots.remove(slot);
  }

  /** Forgets the layers of all earlier micro-batches, and returns how many keys that was. */
  public synchronized int releaseBefore(long microBatch) {
    return releaseAll(
        key -> key instanceof ActivationKey.Layer layer && layer.microBatch() < microBatch);
  }

  /** Forgets every key. */
  public synchronized void clear() {
    releaseAll(_ -> true);
  }

  /** Frees memory as far as its own preset goes. */
  public Relief relieve() {
    return relieve(preset);
  }

  /**
   * Frees memory as far as a preset goes, passing over what is held. It waits for the disk.
   *
   * @throws OutOfBudgetException if the host and disk cannot take what leaves the device
   */
  public Relief relieve(Preset level) {
    Objects.requireNonNull(level, "level");
    Relieving relieving;
    synchronized (this) {
      requireOpen();
      relieving = new Relieving(scope.store(), slots, level, recomputation != null);
    }
    return relieving.finish();
  }

  /** A snapshot of its counters. */
  public synchronized ActivationStatistics statistics() {
    slots.dropExpired();
    slots.dropDiscarded();
    return new Counters(slots.bytes, slots.peakBytes, Map.copyOf(hits), misses, recomputations);
  }

  /**
   * Frees its activations, held or not. Closing twice does nothing.
   *
   * @throws IllegalStateException if a lease on one is open
   */
  @Override
  public synchronized void close() {
    slots.emptyAll();
    clear();
    scope.close();
    closed = true;
  }

  private boolean policyKeeps(int number) {
    if (budget != null) {
      return policy.keeps(number, slots.bytes, budget.bytes());
    }
    TierStatistics device = scope.store().statistics().device();
    return policy.keeps(number, device.plainBytes(), device.budgetBytes());
  }

  private int releaseAll(Predicate<ActivationKey> which) {
    List<Slot> chosen = slots.all().stream().filter(slot -> which.test(slot.key)).toList();
    // Last first, so that what is left if a lease refuses can still be recomputed.
    chosen.reversed().forEach(slots::remove);
    return chosen.size();
  }

  /** Holds the activation or the nearest before it, and lists those that are missing after that. */
  private synchronized Hold holdNearest(ActivationKey key, Deque<Slot> missing) {
    requireOpen();
    Slot slot = slots.find(key);
    if (slot == null) {
      throw new NoSuchElementException(
          "No activation of %s is saved; was it released?".formatted(key));
    }
    Tier tier =
        slot.tensor == null ? Tier.DEVICE : scope.store().tierOf(slot.tensor).orElse(Tier.DEVICE);
    while (!slots.tryHold(slot)) {
      missing.push(slot);
      slot = slot.previous;
      if (slot == null) {
        throw new IllegalStateException(
            "The checkpoint that %s needs was closed by someone else".formatted(key));
      }
    }
    if (missing.isEmpty()) {
      hits.merge(tier, 1L, Long::sum);
    } else {
      misses++;
    }
    return new Hold(keeper, slot, true);
  }

  private Hold recompute(Slot slot, Tensor previous) {
    List<Tensor> outer = madeByRecomputation.get();
    List<Tensor> made = new ArrayList<>();
    madeByRecomputation.set(made);
    try {
      return install(
          slot,
          Objects.requireNonNull(recomputation)
              .recompute((ActivationKey.Layer) slot.key, previous));
    } catch (RuntimeException | Error e) {
      discard(made, e);
      throw e;
    } finally {
      madeByRecomputation.set(outer);
    }
  }

  private synchronized void discard(List<Tensor> made, Throwable failure) {
    try {
      made.stream().filter(tensor -> !slots.owns(tensor)).forEach(Tensor::close);
    } catch (IllegalStateException stillLeased) {
      failure.addSuppressed(stillLeased);
    }
  }

  private synchronized Hold install(Slot slot, Tensor tensor) {
    requireOpen();
    requireGivable(slot.key, tensor);
    recomputations++;
    if (!tensor.elementType().equals(slot.type) || !tensor.shape().equals(slot.shape)) {
      tensor.close();
      throw new IllegalStateException(
          "The activation of %s was saved as %s %s, but recomputed as %s %s"
              .formatted(slot.key, slot.type, slot.shape, tensor.elementType(), tensor.shape()));
    }
    if (slots.tryHold(slot)) {
      tensor.close(); // Another thread was quicker.
    } else {
      slots.fill(slot, tensor);
      slot.holders++;
    }
    return new Hold(keeper, slot, true);
  }

  private void requireGivable(ActivationKey key, Tensor tensor) {
    if (!scope.store().contains(tensor) || slots.owns(tensor)) {
      throw new IllegalArgumentException(
          "The tensor '%s' for %s is closed, of another runtime, or another key's; give each key a new one"
              .formatted(tensor.name(), key));
    }
    // It also refuses a view, whose closing would free nothing.
    scope.store().setDiscardable(tensor, false);
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("The activation store is closed");
    }
    slots.dropExpired();
  }

  /** Collects settings, on one thread. */
  public static final class Builder {
    private final Headroom headroom;
    private Preset preset = Preset.STANDARD;
    private @Nullable OnlinePolicy policy;
    private @Nullable ByteSize budget;
    private @Nullable Recomputation recomputation;
    private Duration retention = Duration.ofSeconds(30);
    private LongSupplier clock = System::nanoTime;

    private Builder(Headroom headroom) {
      this.headroom = Objects.requireNonNull(headroom, "headroom");
    }

    /** Chooses what is kept, and how far relief goes. The default is {@link Preset#STANDARD}. */
    public Builder preset(Preset preset) {
      this.preset = Objects.requireNonNull(preset, "preset");
      return this;
    }

    /**
     * Has the policy of a {@linkplain OnlinePolicy#named name} choose what is kept, in place of the
     * preset's.
     *
     * @throws IllegalArgumentException if there is none of that name, or it is not online
     */
    public Builder policy(String name) {
      return policy(OnlinePolicy.named(name));
    }

    /** Has this policy choose what is kept, in place of the preset's. */
    public Builder policy(OnlinePolicy policy) {
      this.policy = Objects.requireNonNull(policy, "policy");
      return this;
    }

    /**
     * Shows the policy the activations' own bytes against this size. By default it sees all the
     * tensors on the device against the device budget.
     */
    public Builder budget(ByteSize size) {
      budget = Objects.requireNonNull(size, "size");
      return this;
    }

    /** Supplies the recomputation. Without one, every activation is kept. */
    public Builder recomputation(Recomputation recomputation) {
      this.recomputation = Objects.requireNonNull(recomputation, "recomputation");
      return this;
    }

    /**
     * How long a recomputed activation stays after its last use, unless its memory is wanted. The
     * default is 30 s. The next call after that frees it.
     *
     * @throws IllegalArgumentException if it is negative
     */
    public Builder retention(Duration time) {
      if (time.isNegative()) {
        throw new IllegalArgumentException("A retention is not negative: " + time);
      }
      retention = time;
      return this;
    }

    Builder clock(LongSupplier nanos) {
      clock = nanos;
      return this;
    }

    /** Returns the store. */
    public ActivationStore open() {
      return new ActivationStore(this);
    }
  }
}
