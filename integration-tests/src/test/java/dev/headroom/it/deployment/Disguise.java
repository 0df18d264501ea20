package dev.headroom.it.deployment;

import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.File;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Child processes in which PoCL's devices pass for other makers' GPUs, through the layer in {@code
 * src/test/opencl}.
 */
record Disguise(Map<String, String> environment) {
  private static final Path POCL = Path.of("/etc/OpenCL/vendors/pocl.icd");

  /** Builds the layer in a folder. Skips the test without gcc or PoCL. */
  static Disguise build(Path folder) {
    Prerequisites.require(Files.exists(POCL), "the disguised GPUs need PoCL, at " + POCL);
    Path layer = folder.resolve("disguise.so");
    Path source = Path.of("src/test/opencl/disguise.c").toAbsolutePath();
    try {
      Child.in(folder, "gcc", source, "-o", layer)
          .words("-std=gnu11 -Wall -Wextra -Werror -shared -fPIC")
          .succeed();
    } catch (UncheckedIOException _) {
      Prerequisites.require(false, "the disguised GPUs need gcc, which is not on the PATH");
    }
    return new Disguise(
        Map.of(
            "OPENCL_LAYERS",
            layer.toString(),
            "OCL_ICD_VENDORS",
            POCL.toString(),
            "CUDA_VISIBLE_DEVICES",
            ""));
  }

  /** Each is {@code name,vendor,vendor id,MiB,integrated}. */
  Disguise cards(String... cards) {
    return with("DISGUISE_CARDS", String.join(";", cards) + ";")
        .with("POCL_DEVICES", "pthread ".repeat(cards.length).strip());
  }

  Disguise platform(String name) {
    return with("DISGUISE_PLATFORM", name);
  }

  /** Puts a folder on the class path too. */
  Run runWith(Path plugin, Class<?> main, String words) {
    List<String> command = new ArrayList<>(command(main, words));
    int path = command.indexOf("-cp") + 1;
    command.set(path, command.get(path) + File.pathSeparator + plugin);
    return run(command);
  }

  Run run(Class<?> main, String words) {
    return run(command(main, words));
  }

  private Run run(List<String> command) {
    Child child = Child.in(Run.ROOT, command.toArray());
    environment.forEach(child::with);
    return child.run();
  }

  Run runOnRanks(int ranks, Class<?> main, String words) {
    return Mpi.MPICH.run(ranks, environment, command(main, words));
  }

  private static List<String> command(Class<?> main, String words) {
    return Mpi.java(main, words.split(" ", -1));
  }

  private Disguise with(String variable, String value) {
    Map<String, String> more = new HashMap<>(environment);
    more.put(variable, value);
    return new Disguise(more);
  }
}
