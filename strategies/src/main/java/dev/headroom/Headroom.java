package dev.headroom;

import dev.headroom.api.Backend;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.codec.Codec;
import dev.headroom.internal.FoundBackends;
import dev.headroom.pool.Placement;
import dev.headroom.pool.Pool;
import dev.headroom.store.Deduplication;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.Store;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.Diagnostics;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;

/**
 * One device's memory under a hard budget. Any thread may use it, and whoever opened it closes it.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 *
 * {@snippet :
 * try (Headroom headroom = Headroom.builder().deviceBudget(ByteSize.parse("2GiB")).open()) {
 *   Tensor x = headroom.newScope("model").tensor("x", ElementType.FLOAT32, Shape.of(1024));
 *   DeviceStream stream = headroom.device().newStream();
 *   try (Lease lease = headroom.store().lease(stream).update(x).acquire()) {
 *     launch(kernel, Cuda.pointer(lease, x), Cuda.stream(stream));
 *   }
 * }
 * }
 */
public interface Headroom extends AutoCloseable {
  /** Starts from the defaults. */
  static Builder builder() {
    return new RuntimeBuilder();
  }

  /**
   * The backends that {@link java.util.ServiceLoader} finds, sorted by name and not yet probed. A
   * name that several have is listed once, as unavailable. So is, last and under the name of its
   * class, each that failed to load.
   */
  static List<Backend> backends() {
    return new FoundBackends().all();
  }

  /**
   * Finds a backend by name, in any letter case, without probing it.
   *
   * @throws dev.headroom.api.BackendUnavailableException if there is none, or several; the message
   *     lists what is there
   */
  static Backend backend(String name) {
    return new FoundBackends().named(name);
  }

  /** The device, for making streams and for a backend's interop class. */
  Device device();

  /** The pool, which holds all device memory. */
  Pool pool();

  /** The store, which leases tensors and moves their contents. */
  Store store();

  /** Marks for the event log, leak reports, and the debug mode's checks. */
  Diagnostics diagnostics();

  /**
   * Creates a scope. Its name appears in messages, and need not be unique.
   *
   * @throws IllegalStateException if the runtime is closed
   */
  Scope newScope(String name);

  /**
   * Creates a scope whose buffers and tensors may not add up to more than a limit, on whatever
   * tiers they are. {@link Scope#setDeviceLimit} limits the device alone.
   *
   * @throws IllegalStateException if the runtime is closed
   */
  Scope newScopeWithTotalLimit(String name, ByteSize limit);

  /**
   * Moves every scope to another runtime, which may have another backend, budgets, policies and
   * codecs. Scopes, tensors and views stay valid and keep every bit, except that one that allows
   * lossy writes is rounded as at an eviction. {@link Scope#store()} then gives the other's store.
   * The caller still closes both runtimes.
   *
   * <p>From now on this runtime refuses leases, copies and buffers with {@link
   * dev.headroom.api.BackendUnavailableException}. A scope that still has one of those open after
   * the drain limit stays behind, so no memory is taken from under its user; its other tensors
   * leave the device. A later call moves it.
   *
   * <p>Nothing is freed here until it is whole there, so the two together may hold the sum of their
   * budgets. Neither passes its own.
   *
   * @return the scopes that stayed behind, and why
   * @throws IllegalArgumentException if the target is this runtime, or the limit is negative
   * @throws IllegalStateException if either runtime is closed, or the target is part of another
   *     move
   * @throws dev.headroom.api.HeadroomException if the contents cannot be read, or the other's
   *     budgets cannot hold them; no scope has then moved. The runtime goes on as before, or, if an
   *     earlier call left scopes behind, as one that is {@linkplain #retire retired}.
   */
  MoveResult moveTo(Headroom target, Duration drainLimit);

  /**
   * Refuses new leases on the device, buffers and plans for good, as when the device is being taken
   * away and there is nowhere to {@linkplain #moveTo move} yet. Open ones stay valid. Tensors can
   * still be created, copied, leased on the host, closed and moved, within the same budgets.
   *
   * @param reason the message of the {@link dev.headroom.api.BackendUnavailableException} that
   *     refuses them; it should name the remedy
   */
  void retire(String reason);

  /**
   * Waits for all work that uses its memory, frees every scope, and closes the device if it opened
   * it. Closing twice does nothing. Statistics can still be read afterwards.
   *
   * @throws IllegalStateException if a lease is open; nothing is freed then
   * @throws dev.headroom.api.DataException if a tensor's changes cannot be written to its file, and
   *     nothing is freed then; or once all is freed, if a copy out of a tensor has failed unseen
   */
  @Override
  void close();

  /**
   * Collects settings, on one thread. It may open several runtimes. Of two calls for one setting,
   * the later counts.
   *
   * <p>Only Headroom implements it, so it may gain methods.
   */
  interface Builder {
    /**
     * Chooses a backend by name, in any letter case. The default is the first with a discrete GPU,
     * else the first with any GPU, else {@code host}.
     */
    Builder backend(String name);

    /** Uses this backend, and looks for no other. */
    Builder backend(Backend backend);

    /**
     * Chooses among the backend's devices. The default is its largest discrete GPU, else the next
     * that is {@linkplain dev.headroom.api.Availability#preferred() preferred}. If no backend is
     * chosen, an index refers to the first that has any GPU, else to {@code host}.
     *
     * @throws IllegalArgumentException if it is negative
     */
    Builder deviceIndex(int index);

    /**
     * Uses a device that is already open, such as an adopted context. It overrides the backend and
     * the index. The caller closes it, after the runtime.
     */
    Builder device(Device device);

    /**
     * Limits device memory. The default is 90% of what is free, or of all memory where the driver
     * does not tell. A device that {@linkplain dev.headroom.api.DeviceInfo#sharesHostMemory()
     * shares the host's memory} divides it with the host tier, two to one, after the Java heap's
     * maximum and a margin of 10%. If a host budget is given, it gets what that leaves.
     */
    Builder deviceBudget(Budget budget);

    /** Leaves part of the device budget to others, such as cuBLAS. The default is none. */
    Builder setAside(ByteSize size);

    /**
     * Chooses a {@link Placement} by name. The default is {@code default}.
     *
     * @throws IllegalArgumentException if there is none of that name
     */
    Builder placement(String name);

    /** Uses this placement, and looks for no other. */
    Builder placement(Placement placement);

    /** Whether the pool may use the backend's virtual memory. By default it may. */
    Builder virtualMemory(boolean allowed);

    /**
     * How often pressure is checked while the pool is in use. The default is 100 ms.
     *
     * @throws IllegalArgumentException if it is not positive
     */
    Builder pressureInterval(Duration interval);

    /**
     * The pressure, from 0 to 1, above which listeners are called. The default is 0.8.
     *
     * @throws IllegalArgumentException if it is outside that range
     */
    Builder pressureThreshold(double level);

    /**
     * How long memory may lie idle before the pool gives it back. The default is five minutes.
     *
     * @throws IllegalArgumentException if it is negative
     */
    Builder idleAge(Duration age);

    /**
     * Limits the host tier, pinned or not. The default is half of what the machine or container has
     * to spare, and no more than a device that shares its memory leaves.
     */
    Builder hostBudget(Budget budget);

    /**
     * Limits the spill file, as a size or a share of the free space; 0 turns the disk tier off. The
     * default is half of the free space.
     */
    Builder diskBudget(Budget budget);

    /**
     * Says how many processes like this one share the machine, as ranks do. The default budgets of
     * the host, the disk and a device that shares the host's memory are divided by that, and the
     * last leaves room for each process's heap. Budgets that are given are not divided.
     *
     * @throws IllegalArgumentException if it is less than 1
     */
    Builder processesOnMachine(int count);

    /**
     * Chooses the folder of the spill file, which is made when it is first needed. The default is
     * {@code /var/tmp} where that exists, since {@code /tmp} is often in memory, else {@code
     * java.io.tmpdir}.
     */
    Builder spillFolder(Path folder);

    /**
     * Chooses the eviction policy by name: {@code schedule}, the default, {@code lru} or {@code
     * lfu}.
     */
    Builder eviction(String name);

    /** Uses this eviction policy. */
    Builder eviction(EvictionPolicy policy);

    /**
     * Chooses the codec of tensors that name none; the default is {@code none}. A lossy one applies
     * only to tensors that are read-only, or that insist.
     */
    Builder codec(String name);

    /** Offers a codec besides those that {@link java.util.ServiceLoader} finds. */
    Builder addCodec(Codec codec);

    /**
     * Finds codecs with this function alone, as in a container where they come and go. It is given
     * a name in lower case whenever one is used, on any thread and under the store's lock, and
     * throws {@link IllegalArgumentException} for an unknown one.
     */
    Builder codecLookup(Function<String, Codec> byName);

    /** Chooses when equal tensors are looked for. */
    Builder deduplication(Deduplication mode);

    /**
     * Writes an event log, replacing any file of that name. In a group, the second and later
     * runtimes add {@code .1}, {@code .2} and so on to the name. By default there is none.
     */
    Builder eventLog(Path file);

    /**
     * Chooses which allocations keep their stacks, for leak reports. The default is the system
     * property {@code headroom.allocationStacks}, else {@code SAMPLED}.
     */
    Builder allocationStacks(AllocationStacks stacks);

    /**
     * Whether to catch writes out of bounds, after a free, and to read leases, and partial writes.
     * Allocating, freeing and leasing then wait for all streams, and closing throws {@link
     * dev.headroom.telemetry.MemoryCorruptionException}. The default is the system property {@code
     * headroom.debugMemory}, else false.
     */
    Builder debugMemory(boolean on);

    /**
     * Whether to register a {@link dev.headroom.telemetry.HeadroomMXBean}. The default is the
     * system property {@code headroom.jmx}, else false.
     */
    Builder jmx(boolean on);

    /**
     * Opens the runtime.
     *
     * @throws dev.headroom.api.BackendUnavailableException if the backend is unknown or unusable
     * @throws dev.headroom.api.OutOfBudgetException if a budget is too small to start
     * @throws IllegalArgumentException if a policy or codec is unknown
     * @throws dev.headroom.api.DataException if the chosen spill folder or the event log cannot be
     *     written
     * @throws IllegalStateException if both added codecs and a codec lookup were given
     */
    Headroom open();

    /**
     * Opens a runtime on each of so many devices of the backend, in their {@linkplain
     * dev.headroom.api.Availability#preferred() preferred} order. It throws as {@link #open()}
     * does.
     *
     * <p>The device budget is for each device. The host and disk budgets are for all, and are
     * divided equally, as is the default device budget of those that share the host's memory.
     *
     * @throws IllegalStateException if a single device was chosen
     * @throws IllegalArgumentException if the count is less than 1
     * @throws dev.headroom.api.BackendUnavailableException if the backend has fewer devices
     */
    DeviceGroup openGroup(int deviceCount);

    /**
     * The same, on the backend's devices with these indexes, in this order.
     *
     * @throws IllegalArgumentException if the list is empty, or names a device twice
     */
    DeviceGroup openGroup(List<Integer> deviceIndexes);
  }
}
