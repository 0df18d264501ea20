package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headroom.shard.CollectiveException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;

/**
 * A loaded MPI library. MPICH's handles are ints and Open MPI's are addresses; here every argument
 * is a long, and is narrowed to what the library takes. Calls run one at a time, which is all that
 * MPI_THREAD_SERIALIZED allows, so those that can wait long must be the nonblocking ones.
 */
final class Library {
  /** MPI_MAX_ERROR_STRING is 512 in MPICH, and 256 in Open MPI. */
  private static final int ERROR_BYTES = 1024;

  final String file;
  final Flavor flavor;

  // From each library's mpi.h.
  final long commWorld;
  final long byteType;
  final long errorsReturn;
  final long inPlace;
  final long statusIgnore;
  final long requestNull;

  private final SymbolLookup symbols;
  private final Map<Routine, MethodHandle> handles = new EnumMap<>(Routine.class);

  private Library(String file, SymbolLookup symbols) {
    this.file = file;
    this.symbols = symbols;
    this.flavor =
        Arrays.stream(Flavor.values())
            .filter(each -> symbols.find(each.mark).isPresent())
            .findFirst()
            .orElseThrow(
                () ->
                    new CollectiveException(
                        "%s is neither MPICH's library nor Open MPI's. Set HEADROOM_MPI to one that is"
                            .formatted(file)));
    boolean mpich = flavor == Flavor.MPICH;
    commWorld = mpich ? 0x44000000 : symbols.findOrThrow("ompi_mpi_comm_world").address();
    byteType = mpich ? 0x4c00010d : symbols.findOrThrow("ompi_mpi_byte").address();
    errorsReturn = mpich ? 0x54000001 : symbols.findOrThrow("ompi_mpi_errors_return").address();
    inPlace = mpich ? -1 : 1;
    statusIgnore = mpich ? 1 : 0;
    requestNull = mpich ? 0x2c000000 : symbols.findOrThrow("ompi_request_null").address();
  }

  /** Loads the first that will. It is never unloaded. */
  static Library load(Choice choice) {
    for (String file : choice.candidates(Choice.ancestors())) {
      SymbolLookup symbols;
      try {
        symbols = Signals.keptDuring(() -> SymbolLookup.libraryLookup(file, Arena.global()));
      } catch (IllegalArgumentException absent) {
        continue;
      }
      return new Library(file, symbols);
    }
    throw new CollectiveException(choice.whyNoneLoads());
  }

  long handleBytes() {
    return flavor == Flavor.MPICH ? Integer.BYTES : Long.BYTES;
  }

  long handleIn(MemorySegment cell) {
    return flavor == Flavor.MPICH ? cell.get(JAVA_INT, 0) : cell.get(JAVA_LONG, 0);
  }

  /** After that, nearly any call ends the process, whatever the error handler. */
  boolean isFinalised() {
    return query(Routine.MPI_Finalized) != 0;
  }

  void checkNotFinalised() {
    if (isFinalised()) {
      throw new CollectiveException(
          "MPI has been finalised, and cannot start again. Call MPI_Finalize after the last job");
    }
  }

  /** Calls a function whose last parameter is where it puts an int, and returns that. */
  int query(Routine routine, long... arguments) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment result = arena.allocate(JAVA_INT);
      long[] all = Arrays.copyOf(arguments, arguments.length + 1);
      all[arguments.length] = result.address();
      call(routine, all);
      return result.get(JAVA_INT, 0);
    }
  }

  void call(Routine routine, long... arguments) {
    int code = invoke(routine, arguments);
    if (code != 0) {
      throw new CollectiveException("%s failed in %s: %s".formatted(routine, this, describe(code)));
    }
  }

  private synchronized int invoke(Routine routine, long... arguments) {
    try {
      return (int) handles.computeIfAbsent(routine, this::link).invokeExact(arguments);
    } catch (Throwable e) {
      throw new CollectiveException("Could not call %s in %s: %s".formatted(routine, this, e), e);
    }
  }

  private MethodHandle link(Routine routine) {
    MemoryLayout handle = flavor == Flavor.MPICH ? JAVA_INT : JAVA_LONG;
    MemoryLayout[] parameters =
        routine
            .parameters
            .chars()
            .mapToObj(letter -> letter == 'i' ? JAVA_INT : letter == 'h' ? handle : JAVA_LONG)
            .toArray(MemoryLayout[]::new);
    MethodHandle exact =
        Linker.nativeLinker()
            .downcallHandle(
                symbols.findOrThrow(routine.name()), FunctionDescriptor.of(JAVA_INT, parameters));
    MethodType longs =
        MethodType.methodType(int.class, Collections.nCopies(parameters.length, long.class));
    return MethodHandles.explicitCastArguments(exact, longs)
        .asSpreader(long[].class, parameters.length);
  }

  private String describe(int code) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment text = arena.allocate(ERROR_BYTES);
      int failed =
          invoke(
              Routine.MPI_Error_string, code, text.address(), arena.allocate(JAVA_INT).address());
      return failed == 0 ? text.getString(0).replaceAll("\\s+", " ").strip() : "error " + code;
    }
  }

  @Override
  public String toString() {
    return "%s (%s)".formatted(flavor.title, file);
  }
}
