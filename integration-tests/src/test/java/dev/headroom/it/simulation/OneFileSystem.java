package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.SimulatedFile.unused;

import dev.headroom.it.simulation.Faults.Site;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.AccessMode;
import java.nio.file.CopyOption;
import java.nio.file.DirectoryStream;
import java.nio.file.FileStore;
import java.nio.file.FileSystem;
import java.nio.file.LinkOption;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.PathMatcher;
import java.nio.file.WatchService;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.FileAttributeView;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.UserPrincipalLookupService;
import java.nio.file.spi.FileSystemProvider;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * A file system of one path, which is both a folder and the one file in it. It lets faults in
 * through {@code spillFolder}, {@code Source.ofFile} and {@code Sink.ofFile}, with no hook.
 */
final class OneFileSystem extends FileSystem {
  final Path path = stub(Path.class, this::answerAsPath);
  private final Provider provider = new Provider();
  private final SimulatedFile file;
  private final Faults faults;

  OneFileSystem(SimulatedFile file, Faults faults) {
    this.file = file;
    this.faults = faults;
  }

  private static <T> T stub(Class<T> type, Function<String, Object> answers) {
    return type.cast(
        Proxy.newProxyInstance(
            OneFileSystem.class.getClassLoader(),
            new Class<?>[] {type},
            (self, method, arguments) ->
                switch (method.getName()) {
                  case "equals" ->
                      System.identityHashCode(self) == System.identityHashCode(arguments[0]);
                  case "hashCode" -> System.identityHashCode(self);
                  case "toString" -> "a simulated file";
                  default -> answers.apply(method.getName());
                }));
  }

  private Object answerAsPath(String method) {
    return switch (method) {
      case "getFileSystem" -> this;
      case "resolve", "toAbsolutePath" -> path;
      case "getParent" -> null;
      case "toFile" -> new File("");
      default -> throw unused();
    };
  }

  private Object answerAsAttributes(String method) {
    return switch (method) {
      case "size" -> (long) file.length();
      case "lastModifiedTime" -> FileTime.fromMillis(0);
      case "fileKey" -> file;
      case "isDirectory" -> true;
      case "isRegularFile" -> false;
      default -> throw unused();
    };
  }

  @Override
  public FileSystemProvider provider() {
    return provider;
  }

  @Override
  public Set<String> supportedFileAttributeViews() {
    return Set.of("basic");
  }

  @Override
  public void close() {
    throw unused();
  }

  @Override
  public boolean isOpen() {
    return true;
  }

  @Override
  public boolean isReadOnly() {
    return false;
  }

  @Override
  public String getSeparator() {
    throw unused();
  }

  @Override
  public Iterable<Path> getRootDirectories() {
    throw unused();
  }

  @Override
  public Iterable<FileStore> getFileStores() {
    throw unused();
  }

  @Override
  public Path getPath(String first, String... more) {
    throw unused();
  }

  @Override
  public PathMatcher getPathMatcher(String pattern) {
    throw unused();
  }

  @Override
  public UserPrincipalLookupService getUserPrincipalLookupService() {
    throw unused();
  }

  @Override
  public WatchService newWatchService() {
    throw unused();
  }

  private final class Provider extends FileSystemProvider {
    @Override
    public FileChannel newFileChannel(
        Path at, Set<? extends OpenOption> options, FileAttribute<?>... attributes)
        throws IOException {
      faults.failIo(Site.FILE_OPEN);
      return file.open();
    }

    @Override
    public <A extends BasicFileAttributes> A readAttributes(
        Path at, Class<A> type, LinkOption... options) throws IOException {
      faults.failIo(Site.FILE_STAT);
      return stub(type, OneFileSystem.this::answerAsAttributes);
    }

    @Override
    public Map<String, Object> readAttributes(Path at, String names, LinkOption... options) {
      throw unused();
    }

    @Override
    public void createDirectory(Path at, FileAttribute<?>... attributes) {}

    @Override
    public FileStore getFileStore(Path at) throws IOException {
      throw new IOException("no direct I/O here");
    }

    @Override
    public void checkAccess(Path at, AccessMode... modes) {}

    @Override
    public void delete(Path at) {}

    @Override
    public String getScheme() {
      return "simulated";
    }

    @Override
    public FileSystem newFileSystem(URI uri, Map<String, ?> settings) {
      throw unused();
    }

    @Override
    public FileSystem getFileSystem(URI uri) {
      throw unused();
    }

    @Override
    public Path getPath(URI uri) {
      throw unused();
    }

    @Override
    public SeekableByteChannel newByteChannel(
        Path at, Set<? extends OpenOption> options, FileAttribute<?>... attributes) {
      throw unused();
    }

    @Override
    public DirectoryStream<Path> newDirectoryStream(
        Path at, DirectoryStream.Filter<? super Path> filter) {
      throw unused();
    }

    @Override
    public void copy(Path from, Path to, CopyOption... options) {
      throw unused();
    }

    @Override
    public void move(Path from, Path to, CopyOption... options) {
      throw unused();
    }

    @Override
    public boolean isSameFile(Path one, Path other) {
      throw unused();
    }

    @Override
    public boolean isHidden(Path at) {
      throw unused();
    }

    @Override
    public <V extends FileAttributeView> V getFileAttributeView(
        Path at, Class<V> type, LinkOption... options) {
      throw unused();
    }

    @Override
    public void setAttribute(Path at, String name, Object value, LinkOption... options) {
      throw unused();
    }
  }
}
