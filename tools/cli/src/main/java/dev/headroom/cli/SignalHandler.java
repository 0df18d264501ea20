package dev.headroom.cli;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Optional;
import java.util.function.IntConsumer;

/**
 * Handles one signal until it is closed. Java's only way to that is {@code sun.misc.Signal}, which
 * is called by reflection because the compiler's warning about it cannot be suppressed.
 */
final class SignalHandler implements AutoCloseable {
  private final Method handle;
  private final Object signal;
  private final Object previous;

  private SignalHandler(String name, IntConsumer action) throws ReflectiveOperationException {
    Class<?> signalType = Class.forName("sun.misc.Signal");
    Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
    handle = signalType.getMethod("handle", signalType, handlerType);
    signal = signalType.getConstructor(String.class).newInstance(name);
    MethodHandle call =
        MethodHandles.publicLookup()
            .findVirtual(IntConsumer.class, "accept", MethodType.methodType(void.class, int.class));
    MethodHandle bound =
        MethodHandles.insertArguments(
            call, 0, action, signalType.getMethod("getNumber").invoke(signal));
    previous =
        handle.invoke(
            null,
            signal,
            MethodHandleProxies.asInterfaceInstance(
                handlerType, MethodHandles.dropArguments(bound, 0, signalType)));
  }

  /**
   * Has a new thread call an action, with the signal's number, each time that it comes. One that
   * the process was started to ignore, as by {@code nohup}, stays ignored.
   *
   * @param name such as {@code TERM}
   * @return nothing if the system has no such signal, or the JVM was told to leave it alone
   */
  static Optional<SignalHandler> install(String name, IntConsumer action) {
    try {
      return Optional.of(new SignalHandler(name, action));
    } catch (InvocationTargetException _) {
      return Optional.empty();
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("This Java cannot handle signals", e);
    }
  }

  @Override
  public void close() {
    try {
      handle.invoke(null, signal, previous);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot put back the handler of " + signal, e);
    }
  }
}
