package dev.headroom.cli;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.DataException;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.OutOfBudgetException;
import java.io.PrintWriter;
import java.util.concurrent.CompletionException;
import picocli.CommandLine.ParameterException;

/** Turns a failure into a line or two, and an exit status. */
public final class Failures {
  static final int OTHER = 1;
  static final int BAD_INPUT = 2;
  static final int OVER_BUDGET = 3;

  private Failures() {}

  public static int reportUsage(ParameterException problem, PrintWriter err) {
    err.println("headroom: " + problem.getMessage());
    err.printf("See '%s --help'.%n", problem.getCommandLine().getCommandSpec().qualifiedName());
    return BAD_INPUT;
  }

  public static int report(Throwable thrown, PrintWriter err) {
    Throwable failure =
        thrown instanceof CompletionException && thrown.getCause() != null
            ? thrown.getCause()
            : thrown;
    int status =
        switch (failure) {
          case OutOfBudgetException _ -> OVER_BUDGET;
          case IllegalArgumentException _, DataException _, BackendUnavailableException _ ->
              BAD_INPUT;
          default -> OTHER;
        };
    if (failure instanceof OutOfMemoryError) {
      err.printf(
          "headroom: Java ran out of memory (%s). Give it more, as with HEADROOM_JAVA_OPTIONS=-Xmx8g%n",
          failure.getMessage());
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
}
