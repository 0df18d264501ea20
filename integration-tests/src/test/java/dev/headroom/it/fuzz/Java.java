package dev.headroom.it.fuzz;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** This JVM, and others like it. */
final class Java {
  private Java() {}

  /** The start of a command, to add to, with this class path and the launcher's collector. */
  static List<String> command(int heapMebibytes) {
    return new ArrayList<>(
        List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-Xmx" + heapMebibytes + "m",
            "-XX:+UseSerialGC",
            // Or a failure in compiled code may have neither a message nor a stack.
            "-XX:-OmitStackTraceInFastThrow",
            "--add-modules=jdk.incubator.vector",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path")));
  }

  static Duration cpuTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }
}
