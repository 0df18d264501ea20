package dev.headroom.backend.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.headroom.api.LinkKind;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Arrays;
import java.util.Optional;

/**
 * Asks the management library, which comes with NVIDIA's driver, what connects two GPUs. CUDA's own
 * interface tells only whether they are peers, and a rank of their link with no stated meaning.
 */
final class Nvml {
  private static final System.Logger LOG = System.getLogger(Nvml.class.getName());
  private static final String LIBRARY =
      System.getProperty("os.name", "").startsWith("Windows") ? "nvml.dll" : "libnvidia-ml.so.1";

  // From nvml.h.
  private static final int SUCCESS = 0;
  private static final int P2P_INDEX_NVLINK = 2;
  private static final int P2P_INDEX_PCI = 4;
  private static final int P2P_STATUS_OK = 0;
  private static final int P2P_STATUS_UNKNOWN = 6;

  private final SymbolLookup library;

  private Nvml(SymbolLookup library) {
    this.library = library;
  }

  /** Takes PCI bus ids, since the two libraries may number the GPUs differently. */
  static LinkKind linkBetween(String busId, String otherBusId) {
    Nvml nvml;
    try {
      nvml = new Nvml(SymbolLookup.libraryLookup(LIBRARY, Arena.global()));
    } catch (IllegalArgumentException e) {
      LOG.log(System.Logger.Level.DEBUG, "The kind of link stays unknown", e);
      return LinkKind.UNKNOWN;
    }
    if (!nvml.succeeds("nvmlInit_v2")) {
      return LinkKind.UNKNOWN;
    }
    try (Arena arena = Arena.ofConfined()) {
      Optional<MemorySegment> one = nvml.device(busId, arena);
      Optional<MemorySegment> other = nvml.device(otherBusId, arena);
      return one.isPresent() && other.isPresent()
          ? nvml.link(one.get(), other.get(), arena)
          : LinkKind.UNKNOWN;
    } finally {
      var _ = nvml.succeeds("nvmlShutdown");
    }
  }

  private LinkKind link(MemorySegment one, MemorySegment other, Arena arena) {
    int nvlink = status(one, other, P2P_INDEX_NVLINK, arena);
    if (nvlink == P2P_STATUS_OK) {
      return LinkKind.NVLINK;
    }
    // GPUs on NVLink sit on PCIe as well, so the first must have been ruled out.
    return nvlink != P2P_STATUS_UNKNOWN && status(one, other, P2P_INDEX_PCI, arena) == P2P_STATUS_OK
        ? LinkKind.PCIE
        : LinkKind.UNKNOWN;
  }

  private Optional<MemorySegment> device(String busId, Arena arena) {
    MemorySegment handle = arena.allocate(ADDRESS);
    return succeeds("nvmlDeviceGetHandleByPciBusId_v2", arena.allocateFrom(busId), handle)
        ? Optional.of(handle.get(ADDRESS, 0))
        : Optional.empty();
  }

  private int status(MemorySegment one, MemorySegment other, int index, Arena arena) {
    MemorySegment status = arena.allocate(JAVA_INT);
    return succeeds("nvmlDeviceGetP2PStatus", one, other, index, status)
        ? status.get(JAVA_INT, 0)
        : P2P_STATUS_UNKNOWN;
  }

  /** Calls a function with ints and pointers. One that an old driver lacks has failed. */
  private boolean succeeds(String function, Object... arguments) {
    MemoryLayout[] parameters =
        Arrays.stream(arguments)
            .map(argument -> argument instanceof Integer ? JAVA_INT : ADDRESS)
            .toArray(MemoryLayout[]::new);
    FunctionDescriptor signature = FunctionDescriptor.of(JAVA_INT, parameters);
    return library
        .find(function)
        .map(address -> Linker.nativeLinker().downcallHandle(address, signature))
        .filter(handle -> DirectCalls.invoke(handle, arguments) == SUCCESS)
        .isPresent();
  }
}
