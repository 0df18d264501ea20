package dev.headroom.mpi;

import static java.util.function.Predicate.not;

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
record Choice(String setting, Optional<Launch> launch, Map<String, String> environment) {
  /** The programs that start ranks on a machine, as named once links are followed. */
  private static final Set<String> STARTERS =
      Set.of("hydra_pmi_proxy", "orted", "orterun", "prte", "prted", "prterun");

  /** Cray builds its MPICH once for each compiler. Any of them serves a caller in C. */
  private static final List<String> CRAY_NAMES =
      Stream.of("cray", "gnu", "gnu_123", "gnu_91", "nvidia", "intel", "amd", "aocc")
          .map("libmpi_%s.so.12"::formatted)
          .toList();

  static Choice ofThisProcess() {
    Map<String, String> environment = System.getenv();
    return of(
        System.getProperty("headroom.mpi", environment.getOrDefault("HEADROOM_MPI", "")),
        environment);
  }

  static Choice of(String setting, Map<String, String> environment) {
    Choice choice = new Choice(setting.strip(), Launch.of(environment), environment);
    return choice.isOff() ? new Choice(choice.setting, Optional.empty(), environment) : choice;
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
      List<String> names = fileNames(flavor);
      folders(flavor, ancestors)
          .flatMap(folder -> names.stream().map(folder::resolve))
          .filter(Files::exists)
          .forEach(file -> candidates.add(file.normalize().toString()));
      candidates.addAll(names);
    }
    return List.copyOf(candidates);
  }

  private List<String> fileNames(Flavor flavor) {
    if (flavor != Flavor.MPICH) {
      return flavor.fileNames;
    }
    return (isCray()
            ? Stream.of(CRAY_NAMES, flavor.fileNames)
            : Stream.of(flavor.fileNames, CRAY_NAMES))
        .flatMap(List::stream)
        .toList();
  }

  private Stream<Path> folders(Flavor flavor, List<Path> ancestors) {
    Stream<Path> besideStarter =
        ancestors.stream()
            .filter(program -> STARTERS.contains(String.valueOf(program.getFileName())))
            .flatMap(program -> Stream.of("../lib", "../lib64").map(program::resolveSibling));
    if (flavor == Flavor.OPENMPI) {
      // Open MPI 5's mpiexec names its libraries, since prte may be installed apart from them.
      return Stream.concat(folderIn("OMPI_LIBDIR_LOC"), besideStarter);
    }
    // That of the loaded module, whose second folder has the library under MPICH's name.
    Stream<Path> cray =
        folderIn("CRAY_MPICH_DIR")
            .flatMap(home -> Stream.of("lib", "lib-abi-mpich").map(home::resolve));
    return isCray() ? Stream.concat(cray, besideStarter) : besideStarter;
  }

  private Stream<Path> folderIn(String variable) {
    return Stream.ofNullable(environment.get(variable)).filter(not(String::isEmpty)).map(Path::of);
  }

  private boolean isCray() {
    return launch.filter(each -> each.launcher().isCray()).isPresent();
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
    return "No library of %s could be loaded%s. %s, or set HEADROOM_MPI to its path%s"
        .formatted(
            flavors().stream().map(flavor -> flavor.title).collect(Collectors.joining(" or ")),
            launch.map(each -> " for " + each.launcher()).orElse(""),
            isCray()
                ? "Load the module cray-mpich"
                : "Install it (on Debian: %s)".formatted(flavors().getFirst().debianPackage),
            launch.isPresent() ? Launch.WAY_OUT : "");
  }
}
