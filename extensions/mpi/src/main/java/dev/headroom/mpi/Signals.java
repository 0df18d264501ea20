package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.headroom.api.support.SignalHandlers;
import dev.headroom.shard.CollectiveException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Keeps the JVM's signal handlers. It takes SIGSEGV in normal running, for null checks and
 * safepoints, and the libraries under MPI catch that to print a backtrace and exit.
 */
final class Signals {
  /**
   * What stops UCX and Intel's PSM libraries from installing handlers at all. Putting ours back
   * afterwards is not enough, since other threads run meanwhile.
   */
  private static final Map<String, String> HANDS_OFF =
      Map.of(
          "UCX_ERROR_SIGNALS", "",
          "UCX_DEBUG_SIGNO", "0",
          "IPATH_NO_BACKTRACE", "1",
          "HFI_NO_BACKTRACE", "1");

  private static final Linker LINKER = Linker.nativeLinker();
  private static final MethodHandle SETENV =
      LINKER.downcallHandle(
          LINKER.defaultLookup().findOrThrow("setenv"),
          FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_INT));

  private Signals() {}

  /** Runs work that loads or starts MPI, and puts back any handler that it replaced regardless. */
  static <T> T keptDuring(Supplier<T> work) {
    HANDS_OFF.forEach(Signals::setVariable);
    SignalHandlers handlers =
        new SignalHandlers((address, type) -> LINKER.downcallHandle(address, type));
    handlers.save();
    try {
      return work.get();
    } finally {
      handlers.restore();
    }
  }

  private static void setVariable(String name, String value) {
    try (Arena arena = Arena.ofConfined()) {
      SETENV.invokeWithArguments(arena.allocateFrom(name), arena.allocateFrom(value), 1);
    } catch (Throwable e) {
      throw new CollectiveException("Could not protect the JVM's signal handlers: " + e, e);
    }
  }
}
