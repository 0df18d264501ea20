package dev.headroom.it.deployment;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.cli.Main;
import dev.headroom.conformance.Conformance;
import dev.headroom.conformance.Level;
import dev.headroom.conformance.Result;
import java.util.logging.ConsoleHandler;
import java.util.logging.Logger;

/** Prints what works on the system that it is told it runs on, and then runs a command. */
public final class ElsewhereProgram {
  private static final Logger LOG = Logger.getLogger("dev.headroom");

  private ElsewhereProgram() {}

  public static void main(String[] arguments) {
    ConsoleHandler handler = new ConsoleHandler();
    handler.setLevel(java.util.logging.Level.FINE);
    LOG.setLevel(java.util.logging.Level.FINE);
    LOG.addHandler(handler);

    for (Backend backend : Headroom.backends()) {
      System.err.println(backend.name() + ": " + backend.availability());
    }
    try (Headroom headroom = Headroom.builder().backend("host").placement("numa-aware").open()) {
      System.err.println("NUMA: " + headroom.pool().whyNotNumaBound().orElse("on"));
    }
    try (Headroom headroom = Headroom.builder().backend("host").open()) {
      System.err.println("virtual memory: " + headroom.pool().whyNoVirtualMemory().orElse("on"));
    }
    if (Boolean.getBoolean("conformance")) {
      for (Result result : Conformance.run(Headroom.backend("host"), 0, Level.QUICK)) {
        System.err.println(result.status() + " " + result.name() + " " + result.detail());
      }
    }
    Main.main(arguments);
  }
}
