package dev.headroom.api.support;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/**
 * Saves the JVM's signal handlers from native libraries that take them over. The JVM raises SIGSEGV
 * in normal running, for safepoints and null checks, and SIGFPE to throw {@link
 * ArithmeticException}. One thread uses it, on a POSIX system.
 */
public final class SignalHandlers {
  private static final int SIGSEGV = 11;
  private static final int LAST_SIGNAL = 31;
  private static final long DEFAULT_HANDLER = 0;

  /** Room for any struct sigaction, whose first field is the handler. */
  private static final int ACTION_BYTES = 256;

  private record Action(int signal, MemorySegment struct) {}

  private final Arena arena = Arena.ofAuto();
  private final MemorySegment replaced = arena.allocate(ACTION_BYTES, Long.BYTES);
  private final List<Action> saved = new ArrayList<>();
  private final MethodHandle sigaction;

  /** Takes a way to make a downcall handle, from a module that has native access. */
  public SignalHandlers(BiFunction<MemorySegment, FunctionDescriptor, MethodHandle> link) {
    sigaction =
        link.apply(
            Linker.nativeLinker().defaultLookup().findOrThrow("sigaction"),
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));
  }

  /** The address of SIGSEGV's present handler. */
  public long faultHandler() {
    return swap(SIGSEGV, MemorySegment.NULL);
  }

  /** Notes each signal that does not have its default action now. */
  public void save() {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
      if (swap(signal, MemorySegment.NULL) != DEFAULT_HANDLER) {
        Action action =
            new Action(signal, arena.allocate(ACTION_BYTES, Long.BYTES).copyFrom(replaced));
        // The one that cannot wait goes back first.
        saved.add(signal == SIGSEGV ? 0 : saved.size(), action);
      }
    }
  }

  /** Puts back what was saved, and returns whether any had been replaced. */
  public boolean restore() {
    boolean any = false;
    for (Action action : saved) {
      any |= swap(action.signal(), action.struct()) != action.struct().get(JAVA_LONG, 0);
    }
    return any;
  }

  /** Installs an action, unless that is null, and returns the handler that was there. */
  private long swap(int signal, MemorySegment action) {
    try {
      int status = (int) sigaction.invokeExact(signal, action.address(), replaced.address());
      return status == 0 ? replaced.get(JAVA_LONG, 0) : DEFAULT_HANDLER;
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError("A downcall throws no checked exception", e);
    }
  }
}
