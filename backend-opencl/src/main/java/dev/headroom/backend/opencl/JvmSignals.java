package dev.headroom.backend.opencl;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Keeps the JVM's signal handlers while drivers start. The JVM raises SIGSEGV in normal running,
 * for safepoints and null checks, and SIGFPE to throw {@link ArithmeticException}. {@link Llvm}
 * takes the first for a crash. PoCL skips the instruction behind the second, on any thread, so that
 * {@code 7 / 0} is 7.
 */
final class JvmSignals {
  private static final boolean LINUX = System.getProperty("os.name", "").startsWith("Linux");
  private static final int SIGSEGV = 11;
  private static final int LAST_SIGNAL = 31;
  private static final long DEFAULT_HANDLER = 0;

  /** Room for any struct sigaction, whose first field is the handler. */
  private static final int ACTION_BYTES = 256;

  /**
   * A signal that reaches LLVM before {@link #restore} does makes it withdraw, which looks the same
   * as its having stayed away. That takes a coincidence of microseconds in every round.
   */
  private static final int QUIET_ROUNDS = 4;

  private static final int MOST_ROUNDS = 100;

  private record Action(int signal, MemorySegment struct) {}

  private final Arena arena = Arena.ofAuto();
  private final MemorySegment replaced = arena.allocate(ACTION_BYTES, Long.BYTES);
  private final List<Action> kept = new ArrayList<>();
  private final MethodHandle sigaction =
      Linker.nativeLinker()
          .downcallHandle(
              Linker.nativeLinker().defaultLookup().findOrThrow("sigaction"),
              FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));

  private JvmSignals() {}

  /** Runs calls that may start a driver. Afterwards, its compiler leaves the handlers alone too. */
  static <T> T keptDuring(Supplier<T> calls) {
    if (!LINUX) {
      return calls.get();
    }
    JvmSignals signals = new JvmSignals();
    signals.recoverFromLlvm();
    signals.note();
    try {
      return calls.get();
    } finally {
      signals.restore();
      Llvm.loaded().forEach(signals::forestall);
    }
  }

  /** The program may have started a driver itself. Only LLVM then knows the JVM's handlers. */
  private void recoverFromLlvm() {
    List<Llvm> loaded = Llvm.loaded();
    // Several versions may lie one over the other, and each uncovers the one before it.
    for (int layer = 0; layer < loaded.size(); layer++) {
      long handler = swap(SIGSEGV, MemorySegment.NULL);
      loaded.stream().filter(llvm -> llvm.contains(handler)).forEach(Llvm::withdrawHandlers);
    }
  }

  private void note() {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
      if (swap(signal, MemorySegment.NULL) != DEFAULT_HANDLER) {
        Action action =
            new Action(signal, arena.allocate(ACTION_BYTES, Long.BYTES).copyFrom(replaced));
        // The one that cannot wait goes back first.
        kept.add(signal == SIGSEGV ? 0 : kept.size(), action);
      }
    }
  }

  /** Has it install its handlers now, so that it will not do so again in some later build. */
  private void forestall(Llvm llvm) {
    for (int round = 0, quiet = 0; quiet < QUIET_ROUNDS && round < MOST_ROUNDS; round++) {
      llvm.installHandlers();
      quiet = restore() ? 0 : quiet + 1;
    }
  }

  /** Returns whether any had been replaced. */
  private boolean restore() {
    boolean any = false;
    for (Action action : kept) {
      any |= swap(action.signal(), action.struct()) != action.struct().get(JAVA_LONG, 0);
    }
    return any;
  }

  /** Installs an action, unless that is null, and returns the handler that was there. */
  private long swap(int signal, MemorySegment action) {
    try {
      int status = (int) sigaction.invokeExact(signal, action.address(), replaced.address());
      return status == 0 ? replaced.get(JAVA_LONG, 0) : DEFAULT_HANDLER;
    } catch (Throwable e) {
      throw Downcalls.unchecked(e);
    }
  }
}
