package dev.headroom.it.deployment;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Reactor;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** A user's folder outside the checkout, with this build's artifacts in a repository of its own. */
final class Outside {
  private static final Path GROUP = Path.of("dev", "headroom");

  private final Path folder;
  private final Path repository;

  Outside(Path folder) {
    Assumptions.assumeFalse(
        System.getProperty("os.name").startsWith("Windows"), "needs bash and symbolic links");
    this.folder = folder;
    repository = folder.resolve("repository");
  }

  static List<Path> list(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.sorted().toList();
    }
  }

  /** Copies an example here under a name, without what an earlier build has left in it. */
  Path copyExample(String example, String name) throws IOException {
    Path source = Run.ROOT.resolve("examples").resolve(example);
    Path target = folder.resolve(name);
    try (Stream<Path> files = Files.walk(source)) {
      for (Path file : files.filter(Files::isRegularFile).map(source::relativize).toList()) {
        if (!file.startsWith("target")) {
          Files.createDirectories(target.resolve(file).getParent());
          Files.copy(source.resolve(file), target.resolve(file));
        }
      }
    }
    return target;
  }

  /** Maven in a project, on whichever Java the user runs it. */
  Child maven(Path project, String goals) throws IOException {
    if (!Files.exists(repository)) {
      install();
    }
    String home = System.getProperty("maven.home", "");
    Prerequisites.require(!home.isEmpty(), "the tests were not started by Maven");
    Path mvn = Path.of(home, "bin", "mvn");
    return Child.in(project, mvn, "-B", "-q", "-Dmaven.repo.local=" + repository).words(goals);
  }

  /** Does what {@code mvn install} would, from the jars that the build has just made. */
  private void install() throws IOException {
    List<Path> modules = Stream.concat(Stream.of(Run.ROOT), Reactor.modules().stream()).toList();
    for (Path module : modules) {
      Path jar = Reactor.jarOf(module);
      String artifact = Reactor.artifactId(module);
      Path target = repository.resolve(GROUP).resolve(artifact).resolve(Reactor.VERSION);
      Files.createDirectories(target);
      Files.copy(
          module.resolve("pom.xml"), target.resolve(artifact + "-" + Reactor.VERSION + ".pom"));
      if (Files.exists(jar)) {
        Files.copy(jar, target.resolve(jar.getFileName()));
      }
    }
    // Other libraries and Maven's plugins come from the user's repository, and are fetched into it.
    Path users = Path.of(System.getProperty("localRepository"));
    linkTheRest(users.resolve(GROUP.getParent()), repository.resolve(GROUP.getParent()));
    linkTheRest(users, repository);
  }

  private static void linkTheRest(Path source, Path target) throws IOException {
    for (Path entry : Files.isDirectory(source) ? list(source) : List.<Path>of()) {
      Path link = target.resolve(entry.getFileName());
      if (!Files.exists(link, NOFOLLOW_LINKS)) {
        Files.createSymbolicLink(link, entry);
      }
    }
  }

  /** Removes the links into the user's repository, so that no clean-up can follow them. */
  void unlink() throws IOException {
    if (Files.exists(repository)) {
      try (Stream<Path> entries = Files.walk(repository)) {
        for (Path link : entries.filter(Files::isSymbolicLink).toList()) {
          Files.delete(link);
        }
      }
    }
  }

  /** Builds and unpacks the distribution, in a folder with a space in its name, once. */
  Path distribution() throws IOException {
    Path parent = folder.resolve("my tools");
    if (!Files.exists(parent)) {
      List<Path> built = Reactor.commandJars();
      Path jars = Files.createDirectory(folder.resolve("jars"));
      for (Path jar : built) {
        Files.copy(jar, jars.resolve(jar.getFileName()));
      }
      Child.in(folder, Run.ROOT.resolve("scripts/distribution"), folder, jars)
          .with("JAVA_HOME", Child.JAVA_HOME)
          .succeed();
      Path archive = folder.resolve("headroom-" + Reactor.VERSION + ".tar.gz");
      Child.in(Files.createDirectory(parent), "tar", "-xzf", archive).succeed();
    }
    return parent.resolve("headroom-" + Reactor.VERSION);
  }

  /** A command of the distribution. */
  Child headroom(Object... arguments) throws IOException {
    Stream<Object> launcher = Stream.of(distribution().resolve("headroom"));
    return Child.in(folder, Stream.concat(launcher, Stream.of(arguments)).toArray())
        .with("JAVA_HOME", Child.JAVA_HOME);
  }
}
