package dev.headroom.cli;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;

/**
 * The JVM announces the Vector API on standard error, and has no flag against that. So the launcher
 * starts it with standard error filtered, and passes the real one under another descriptor.
 */
public final class StandardError {
  private static final int DESCRIPTOR = 2;

  private StandardError() {}

  /** Takes the real standard error back, so that no later message passes through the filter. */
  public static void reclaim() {
    Integer real = Integer.getInteger("headroom.stderr");
    if (real == null) {
      return;
    }
    Linker linker = Linker.nativeLinker();
    try {
      int _ =
          (int)
              linker
                  .downcallHandle(
                      linker.defaultLookup().findOrThrow("dup2"),
                      FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT))
                  .invokeExact(real.intValue(), DESCRIPTOR);
    } catch (Throwable e) {
      // Messages still arrive through the filter, only a moment later.
      System.getLogger(StandardError.class.getName()).log(System.Logger.Level.DEBUG, "No dup2", e);
    }
  }
}
