package dev.headroom.cli;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.DataException;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.shard.CollectiveException;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.CompletionException;
import picocli.CommandLine.ParameterException;

/** Turns a failure into a line or two, and an exit status. */
public final class Failures {
  static final int OTHER = 1;
  static final int BAD_INPUT = 2;
  static final int OVER_BUDGET = 3;

  private static final List<Class<?>> BAD_INPUTS =
      List.of(
          IllegalArgumentException.class,
          DataException.class,
          BackendUnavailableException.class,
          ParameterException.class);

  private Failures() {}

  public static int reportUsage(ParameterException problem, PrintWriter err) {
    err.println("headroom: " + problem.getMessage());
    err.printf("See '%s --help'.%n", problem.getCommandLine().getCommandSpec().qualifiedName());
    return BAD_INPUT;
  }

  public static int report(Throwable thrown, PrintWriter err) {
    Throwable failure = unwrap(thrown);
    int status = statusOf(originalType(failure));
    if (failure instanceof OutOfMemoryError) {
      err.printf(
          "headroom: Java ran out of memory (%s). Give it more, as with HEADROOM_JAVA_OPTIONS=-Xmx8g%n",
          failure.getMessage());
    } else if (failure instanceof OutOfBudgetException refusal) {
      err.println("headroom: " + refusal.summary());
    } else if (status == OVER_BUDGET) {
      // Another rank's refusal, whose first line is its summary.
      err.println(
          "headroom: " + String.valueOf(failure.getMessage()).lines().findFirst().orElse(""));
    } else if (status != OTHER || failure instanceof HeadroomException) {
      err.println("headroom: " + failure.getMessage());
    } else {
      err.printf(
          "headroom: %s%nFor a stack trace, set HEADROOM_JAVA_OPTIONS=-Dheadroom.debug=true%n",
          failure);
    }
    if (Boolean.getBoolean("headroom.debug")) {
      failure.printStackTrace(err);
    }
    return status;
  }

  static boolean isBadInput(Throwable failure) {
    return statusOf(originalType(failure)) == BAD_INPUT;
  }

  static Throwable unwrap(Throwable thrown) {
    return thrown instanceof CompletionException && thrown.getCause() != null
        ? thrown.getCause()
        : thrown;
  }

  /** All ranks exit as the one that failed does, since MPICH combines their statuses bit by bit. */
  private static Class<?> originalType(Throwable failure) {
    if (failure instanceof CollectiveException echo && echo.originalType().isPresent()) {
      try {
        return Class.forName(echo.originalType().get(), false, Failures.class.getClassLoader());
      } catch (ClassNotFoundException e) {
        return failure.getClass();
      }
    }
    return failure.getClass();
  }

  private static int statusOf(Class<?> type) {
    if (OutOfBudgetException.class.isAssignableFrom(type)) {
      return OVER_BUDGET;
    }
    return BAD_INPUTS.stream().anyMatch(bad -> bad.isAssignableFrom(type)) ? BAD_INPUT : OTHER;
  }
}
