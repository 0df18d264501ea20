package dev.headroom.benchmarks;

import com.google.errorprone.annotations.FormatMethod;
import dev.headroom.api.Backend;
import java.io.PrintStream;
import java.util.Locale;

/** Prints the benchmarks' figures. */
record Report(PrintStream out) {
  void heading(String title) {
    out.println();
    out.println(title);
  }

  @FormatMethod
  void line(String format, Object... arguments) {
    out.println("  " + String.format(Locale.ROOT, format, arguments));
  }

  static String describe(Backend backend) {
    return "%s (%s)"
        .formatted(backend.name(), backend.availability().require(backend.name(), 0).name());
  }
}
