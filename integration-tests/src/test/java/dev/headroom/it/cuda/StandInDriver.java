package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.backend.cuda.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Controls the stand-in CUDA driver in this process. A test gets it from {@link #load()} before
 * anything else touches CUDA, and closes it, which fails if a rule of the driver was broken.
 * Functions are named without {@code _v2}.
 */
public final class StandInDriver implements AutoCloseable {
  /**
   * The JUnit tag of every test that loads it. Maven runs those in a process apart from the rest.
   */
  public static final String TAG = "stand-in";

  private static final long TEXT_BYTES = 1 << 14;

  private final SymbolLookup library;

  /** What a test may change. Set the first two before a backend probes. */
  public enum Setting {
    DEVICE_COUNT,
    TOTAL_BYTES,
    PINNED_LIMIT_BYTES,
    PEER_ACCESS,
    VIRTUAL_MEMORY,
    NUMA_NODE,
    CONCURRENT_MANAGED_ACCESS,
    /** Only what a device reports. Set it before one is opened. */
    UNIFIED_ADDRESSING,
    /** What the management library says of NVLink between the devices. */
    NVLINK_STATUS,
    PCIE_STATUS,
    /** The handle of device 0. Restore it before closing a device that was opened earlier. */
    FIRST_DEVICE_HANDLE,
    /** The step in which large allocations take memory. Change it only while none is held. */
    PAGE_BYTES,
    /** A bit for each device that is integrated. Set it before a backend probes. */
    INTEGRATED,
    /**
     * The bytes of a device past which allocations fail, and mappings are "not ready" as under
     * WSL2.
     */
    RESIDENT_BYTES,
    /** The status past {@link #PINNED_LIMIT_BYTES}. */
    PINNED_REFUSAL,
    /** The largest pitch of a strided copy. Set it before a device is opened. */
    MAX_PITCH,
    /** Whether simple kernels are run, and others refused. */
    INTERPRET,
    /** A status with which the next work to run ruins its context. */
    WORK_FAILURE
  }

  private StandInDriver(SymbolLookup library) {
    this.library = library;
  }

  /** Loads the library if need be, and restores its settings. Skips the test without gcc. */
  public static StandInDriver load() {
    SymbolLookup.libraryLookup(
        StandInLibrary.folder().resolve(StandInLibrary.NAME), Arena.global());
    // Whoever now asks for that name gets the first library that was loaded under it.
    SymbolLookup library = SymbolLookup.libraryLookup(StandInLibrary.NAME, Arena.global());
    assertThat(library.find("stand_in_reset"))
        .as("NVIDIA's driver was loaded before the stand-in")
        .isPresent();
    SymbolLookup.libraryLookup(
        StandInLibrary.folder().resolve(StandInLibrary.MANAGEMENT_NAME), Arena.global());
    StandInDriver driver = new StandInDriver(library);
    driver.call("stand_in_reset", null);
    driver.variable("quiet", 0).set(JAVA_LONG, 0, 1);
    assertThat(Cuda.backend().availability().reason()).isEmpty();
    return driver;
  }

  public void set(Setting setting, long value) {
    variable(setting.name().toLowerCase(Locale.ROOT), 0).set(JAVA_LONG, 0, value);
  }

  /** A device's allocated bytes, as the driver rounds them. */
  public long liveBytes(int device) {
    return variable("live_bytes", device).get(JAVA_LONG, 0);
  }

  /** The most that {@link #liveBytes} has been since {@link #load()}. */
  public long peakBytes(int device) {
    return variable("peak_bytes", device).get(JAVA_LONG, 0);
  }

  public long livePinnedBytes() {
    return variable("live_pinned_bytes", 0).get(JAVA_LONG, 0);
  }

  public long peakPinnedBytes() {
    return variable("peak_pinned_bytes", 0).get(JAVA_LONG, 0);
  }

  /**
   * Contexts, streams, events, modules, functions, graphs, allocations, reservations, granules and
   * mappings. A context takes its own along when it goes, so hold it open to see leaks.
   */
  public long liveHandles() {
    return (long) call("stand_in_live_handles", JAVA_LONG);
  }

  /** The calls so far of one function, or of all for the empty name. */
  public long calls(String function) {
    return (long) call("stand_in_calls", JAVA_LONG, text(function));
  }

  /** Fails one call without effect, after skipping so many. The empty name matches every call. */
  public void inject(String function, long skip, int status) {
    call("stand_in_inject", null, text(function), skip, status);
  }

  /** Ends an injection, and names the function that it hit. */
  public Optional<String> takeInjected() {
    return take("stand_in_take_injected").findFirst();
  }

  /** The rules broken since the last time, each as {@code function: reason}. */
  public List<String> takeViolations() {
    return take("stand_in_take_violations").toList();
  }

  /** Calls a driver function directly, with ints, longs and segments, and returns its status. */
  public int status(String symbol, Object... arguments) {
    return (int) call(symbol, JAVA_INT, arguments);
  }

  @Override
  public void close() {
    assertThat(takeViolations()).as("violations of the driver's rules").isEmpty();
  }

  private Stream<String> take(String symbol) {
    MemorySegment text = Arena.ofAuto().allocate(TEXT_BYTES);
    call(symbol, null, text, TEXT_BYTES);
    return text.getString(0).lines();
  }

  private MemorySegment variable(String name, int device) {
    MemorySegment address = (MemorySegment) call("stand_in_variable", ADDRESS, text(name), device);
    assertThat(address.address()).as("%s of device %d", name, device).isNotZero();
    return address.reinterpret(Long.BYTES);
  }

  private static MemorySegment text(String value) {
    return Arena.ofAuto().allocateFrom(value);
  }

  private Object call(String symbol, MemoryLayout result, Object... arguments) {
    MemoryLayout[] parameters =
        Stream.of(arguments).map(StandInDriver::layoutOf).toArray(MemoryLayout[]::new);
    FunctionDescriptor descriptor =
        result == null
            ? FunctionDescriptor.ofVoid(parameters)
            : FunctionDescriptor.of(result, parameters);
    try {
      return Linker.nativeLinker()
          .downcallHandle(library.findOrThrow(symbol), descriptor)
          .invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("Cannot call " + symbol, e);
    }
  }

  private static MemoryLayout layoutOf(Object argument) {
    return switch (argument) {
      case Integer _ -> JAVA_INT;
      case Long _ -> JAVA_LONG;
      default -> ADDRESS;
    };
  }
}
