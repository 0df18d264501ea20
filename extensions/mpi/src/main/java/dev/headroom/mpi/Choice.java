package dev.headroom.mpi;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Which library to load, from the user's setting and the launcher. */
record Choice(String setting, Optional<Launch> launch) {
  /** The programs that start ranks on a machine. */
  private static final Set<String> STARTERS =
      Set.of("hydra_pmi_proxy", "orted", "orterun", "prted", "prterun");

  static Choice ofThisProcess() {
    Map<String, String> environment = System.getenv();
    return of(
        System.getProperty("headroom.mpi", environment.getOrDefault("HEADROOM_MPI", "")),
        environment);
  }

  static Choice of(String setting, Map<String, String> environment) {
    Choice choice = new Choice(setting.strip(), Launch.of(environment));
    return choice.isOff() ? new Choice(choice.setting, Optional.empty()) : choice;
  }

  boolean isOff() {
    return setting.equalsIgnoreCase("none");
  }

  /** Empty if the setting names a file. */
  private List<Flavor> flavors() {
    return switch (setting.toLowerCase(Locale.ROOT).replaceAll("[ _-]", "")) {
      case "" -> launch.map(Launch::flavors).orElse(List.of(Flavor.values()));
      case "mpich" -> List.of(Flavor.MPICH);
      case "openmpi" -> List.of(Flavor.OPENMPI);
      default -> List.of();
    };
  }

  /**
   * What to try, in order. A library in the launcher's own installation comes before the system's.
   *
   * @param ancestors the programs of the processes above this one
   */
  List<String> candidates(List<Path> ancestors) {
    if (flavors().isEmpty()) {
      return List.of(setting);
    }
    List<String> candidates = new ArrayList<>();
    for (Flavor flavor : flavors()) {
      ancestors.stream()
          .filter(program -> STARTERS.contains(String.valueOf(program.getFileName())))
          .flatMap(program -> Stream.of("../lib", "../lib64").map(program::resolveSibling))
          .flatMap(folder -> flavor.fileNames.stream().map(folder::resolve))
          .filter(Files::exists)
          .forEach(file -> candidates.add(file.normalize().toString()));
      candidates.addAll(flavor.fileNames);
    }
    return List.copyOf(candidates);
  }

  static List<Path> ancestors() {
    return Stream.iterate(
            ProcessHandle.current().parent(),
            Optional::isPresent,
            process -> process.flatMap(ProcessHandle::parent))
        .map(process -> process.flatMap(each -> each.info().command()).orElse(null))
        .filter(Objects::nonNull)
        .map(Path::of)
        .toList();
  }

  String whyNoneLoads() {
    if (flavors().isEmpty()) {
      return "HEADROOM_MPI is '%s', which could not be loaded. Set it to mpich, openmpi, none or the path of a library"
          .formatted(setting);
    }
    return "No library of %s could be loaded%s. Install it (on Debian: %s), or set HEADROOM_MPI to its path"
        .formatted(
            flavors().stream().map(flavor -> flavor.title).collect(Collectors.joining(" or ")),
            launch.map(each -> " for " + each.launcher()).orElse(""),
            flavors().getFirst().debianPackage);
  }
}
