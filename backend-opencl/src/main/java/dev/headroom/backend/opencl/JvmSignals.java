package dev.headroom.backend.opencl;

import dev.headroom.api.support.SignalHandlers;
import java.lang.foreign.Linker;
import java.util.List;
import java.util.function.Supplier;

/**
 * Keeps the JVM's signal handlers while drivers start. {@link Llvm} takes SIGSEGV for a crash. PoCL
 * skips the instruction behind SIGFPE, on any thread, so that {@code 7 / 0} is 7.
 */
final class JvmSignals {
  private static final boolean LINUX = System.getProperty("os.name", "").startsWith("Linux");

  /**
   * A signal that reaches LLVM before the handlers are restored makes it withdraw, which looks the
   * same as its having stayed away. That takes a coincidence of microseconds in every round.
   */
  private static final int QUIET_ROUNDS = 4;

  private static final int MOST_ROUNDS = 100;

  private JvmSignals() {}

  /** Runs calls that may start a driver. Afterwards, its compiler leaves the handlers alone too. */
  static <T> T keptDuring(Supplier<T> calls) {
    if (!LINUX) {
      return calls.get();
    }
    SignalHandlers handlers =
        new SignalHandlers((address, type) -> Linker.nativeLinker().downcallHandle(address, type));
    recoverFromLlvm(handlers);
    handlers.save();
    try {
      return calls.get();
    } finally {
      handlers.restore();
      Llvm.loaded().forEach(llvm -> forestall(llvm, handlers));
    }
  }

  /** The program may have started a driver itself. Only LLVM then knows the JVM's handlers. */
  private static void recoverFromLlvm(SignalHandlers handlers) {
    List<Llvm> loaded = Llvm.loaded();
    // Several versions may lie one over the other, and each uncovers the one before it.
    for (int layer = 0; layer < loaded.size(); layer++) {
      long handler = handlers.faultHandler();
      loaded.stream().filter(llvm -> llvm.contains(handler)).forEach(Llvm::withdrawHandlers);
    }
  }

  /** Has it install its handlers now, so that it will not do so again in some later build. */
  private static void forestall(Llvm llvm, SignalHandlers handlers) {
    for (int round = 0, quiet = 0; quiet < QUIET_ROUNDS && round < MOST_ROUNDS; round++) {
      llvm.installHandlers();
      quiet = handlers.restore() ? 0 : quiet + 1;
    }
  }
}
