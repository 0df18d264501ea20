package dev.headroom.benchmarks;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** MPI's own blocking calls on MPI_COMM_WORLD, with nothing of Headroom's in between. */
final class BareMpi {
  private final MethodHandle allGather;
  private final MethodHandle barrier;
  private final MemorySegment inPlace;

  /** The library has been started already. */
  BareMpi(String libraryFile) {
    SymbolLookup symbols = SymbolLookup.libraryLookup(libraryFile, Arena.global());
    boolean open = symbols.find("ompi_mpi_comm_world").isPresent();
    MemoryLayout handle = open ? ADDRESS : JAVA_INT;
    Object world = open ? symbols.findOrThrow("ompi_mpi_comm_world") : (Object) 0x44000000;
    Object bytes = open ? symbols.findOrThrow("ompi_mpi_byte") : (Object) 0x4c00010d;
    Linker linker = Linker.nativeLinker();
    MethodHandle gather =
        linker.downcallHandle(
            symbols.findOrThrow("MPI_Allgather"),
            FunctionDescriptor.of(
                JAVA_INT, ADDRESS, JAVA_INT, handle, ADDRESS, JAVA_INT, handle, handle));
    allGather =
        MethodHandles.insertArguments(
            MethodHandles.insertArguments(gather, 5, bytes, world), 2, bytes);
    MethodHandle wait =
        linker.downcallHandle(
            symbols.findOrThrow("MPI_Barrier"), FunctionDescriptor.of(JAVA_INT, handle));
    barrier = MethodHandles.insertArguments(wait, 0, world);
    inPlace = MemorySegment.ofAddress(open ? 1 : -1);
  }

  // MPI_COMM_WORLD's errors are fatal, so the codes say nothing.

  void allGatherInPlace(MemorySegment all, int pieceBytes) {
    allGather(inPlace, all, pieceBytes);
  }

  void allGather(MemorySegment piece, MemorySegment all, int pieceBytes) {
    try {
      int _ = (int) allGather.invokeExact(piece, pieceBytes, all, pieceBytes);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  void barrier() {
    try {
      int _ = (int) barrier.invokeExact();
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }
}
