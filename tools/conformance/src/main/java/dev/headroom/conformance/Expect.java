package dev.headroom.conformance;

import com.google.errorprone.annotations.FormatMethod;

/** The kit's assertions. */
final class Expect {
  /** The backend broke a contract. */
  static final class Violation extends RuntimeException {
    private static final long serialVersionUID = 1;

    Violation(String message) {
      super(message);
    }
  }

  /** The check does not apply to this device. */
  static final class Skip extends RuntimeException {
    private static final long serialVersionUID = 1;

    Skip(String reason) {
      super(reason);
    }
  }

  private Expect() {}

  @FormatMethod
  static void expect(boolean holds, String otherwise, Object... arguments) {
    if (!holds) {
      throw new Violation(otherwise.formatted(arguments));
    }
  }

  static void skipUnless(boolean applies, String reason) {
    if (!applies) {
      throw new Skip(reason);
    }
  }

  static void expectThrows(Class<? extends RuntimeException> type, String what, Runnable call) {
    String outcome = "returned";
    try {
      call.run();
    } catch (RuntimeException e) {
      if (type.isInstance(e)) {
        return;
      }
      outcome = "threw " + e;
    }
    throw new Violation("%s must throw %s, but %s".formatted(what, type.getSimpleName(), outcome));
  }

  static void expectIllegalArgument(String what, Runnable call) {
    expectThrows(IllegalArgumentException.class, what, call);
  }

  static void expectIllegalState(String what, Runnable call) {
    expectThrows(IllegalStateException.class, what, call);
  }

  static void expectOutOfBounds(String what, Runnable call) {
    expectThrows(IndexOutOfBoundsException.class, what, call);
  }
}
