package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headroom.shard.CollectiveException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.HashMap;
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

  private static final int LAST_SIGNAL = 31;

  /** More than a struct sigaction has anywhere. It starts with the handler. */
  private static final int ACTION_BYTES = 256;

  /** SIG_DFL is 0, and SIG_IGN this. */
  private static final long IGNORE = 1;

  private static final MethodHandle SETENV = libc("setenv", ADDRESS, ADDRESS, JAVA_INT);
  private static final MethodHandle SIGACTION = libc("sigaction", JAVA_INT, ADDRESS, ADDRESS);

  private Signals() {}

  /** Runs work that loads or starts MPI, and puts back any handler that it replaced regardless. */
  static <T> T keptDuring(Supplier<T> work) {
    try (Arena arena = Arena.ofConfined()) {
      HANDS_OFF.forEach(
          (name, value) -> call(SETENV, arena.allocateFrom(name), arena.allocateFrom(value), 1));
      Map<Integer, MemorySegment> actions = new HashMap<>();
      for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        MemorySegment action = arena.allocate(ACTION_BYTES, Long.BYTES);
        call(SIGACTION, signal, MemorySegment.NULL, action);
        if (action.get(JAVA_LONG, 0) > IGNORE) {
          actions.put(signal, action);
        }
      }
      try {
        return work.get();
      } finally {
        actions.forEach((signal, action) -> call(SIGACTION, signal, action, MemorySegment.NULL));
      }
    }
  }

  private static MethodHandle libc(String name, MemoryLayout... parameters) {
    Linker linker = Linker.nativeLinker();
    return linker.downcallHandle(
        linker.defaultLookup().findOrThrow(name), FunctionDescriptor.of(JAVA_INT, parameters));
  }

  private static void call(MethodHandle function, Object... arguments) {
    try {
      function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new CollectiveException("Could not protect the JVM's signal handlers: " + e, e);
    }
  }
}
