package dev.headroom.npy;

import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.WritableSource;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletionException;

/**
 * NumPy's {@code .npy} files as tensors. Any thread may call it. The scope closes the tensors, and
 * no file stays open between reads and writes.
 *
 * {@snippet :
 * Tensor volume = Npy.open(Path.of("volume.npy"), scope);
 * Tensor result = Npy.create(Path.of("result.npy"), scope, volume.elementType(), volume.shape());
 * }
 *
 * <p>An array in Fortran order opens with its axes reversed, as NumPy's {@code array.T}.
 */
public final class Npy {
  /** Two {@code float32}, the real part first. */
  public static final ElementType COMPLEX64 = new ElementType("complex64", 1, 8);

  /** Two {@code float64}, the real part first. */
  public static final ElementType COMPLEX128 = new ElementType("complex128", 1, 16);

  private static final System.Logger LOG = System.getLogger(Npy.class.getName());

  /**
   * The array in a file.
   *
   * @param elementType what each element is
   * @param shape that of its tensor, outermost first
   * @param isFortranOrder whether NumPy shows the axes in the reverse of that order
   */
  public record Description(ElementType elementType, Shape shape, boolean isFortranOrder) {}

  private Npy() {}

  /**
   * Checks a file as opening does, and tells what it holds.
   *
   * @throws DataException if it is missing, damaged or cut short, or holds no plain numbers in this
   *     machine's byte order
   */
  public static Description describe(Path file) {
    return Header.read(file).array();
  }

  /** Opens a file as a tensor that has the file's name, without {@code .npy}. */
  public static Tensor open(Path file, Scope scope) {
    return open(file, scope, nameOf(file));
  }

  /**
   * Opens a file as a tensor, reading only its header. Changing the tensor never changes the file.
   *
   * @throws DataException as {@link #describe} does
   * @throws IllegalArgumentException if the name is taken
   */
  public static Tensor open(Path file, Scope scope, String name) {
    Header header = Header.read(file);
    Source data = Source.ofFile(file, header.byteSize(), header.dataBytes());
    Description array = confirm(file, header);
    return scope.tensor(name, array.elementType(), array.shape(), data);
  }

  /** Opens a file as a writable tensor that has the file's name, without {@code .npy}. */
  public static Tensor openWritable(Path file, Scope scope) {
    return openWritable(file, scope, nameOf(file));
  }

  /**
   * Opens a file as a {@linkplain Scope#writableTensor tensor whose changes go back to it}. They
   * are all there after {@link Store#flush} or closing. The header is never written.
   *
   * @throws DataException as {@link #describe} does, or if the file cannot be written
   * @throws IllegalArgumentException if the name is taken, or the scope creates read-only tensors
   */
  public static Tensor openWritable(Path file, Scope scope, String name) {
    Header header = Header.read(file);
    WritableSource data = WritableSource.ofFile(file, header.byteSize(), header.dataBytes());
    Description array = confirm(file, header);
    return Writers.add(scope.writableTensor(name, array.elementType(), array.shape(), data), file);
  }

  /** Creates a file of zeros, as a writable tensor that has its name, without {@code .npy}. */
  public static Tensor create(Path file, Scope scope, ElementType type, Shape shape) {
    return create(file, scope, nameOf(file), type, shape);
  }

  /**
   * Creates a file of zeros in C order, and {@linkplain #openWritable(Path, Scope, String) opens it
   * for writing}. The file is durable, and sparse where the file system allows. A failure leaves no
   * file.
   *
   * @throws DataException if the file exists or cannot be created
   * @throws IllegalArgumentException if NumPy has no such type or shape, the name is taken, or the
   *     scope creates read-only tensors
   */
  public static Tensor create(Path file, Scope scope, String name, ElementType type, Shape shape) {
    byte[] header = Header.encode(type, shape);
    try (Draft draft = Draft.beside(file)) {
      draft.lay(header, type.byteSize(shape));
      draft.publishAsNew();
    } catch (IOException e) {
      throw Faults.cannotBe("created", file, e);
    }
    try {
      return openWritable(file, scope, name);
    } catch (RuntimeException e) {
      try {
        Files.delete(file);
      } catch (IOException left) {
        e.addSuppressed(left);
      }
      throw e;
    }
  }

  /**
   * Writes a tensor or view to a file in C order, and returns once that is durable. It is ordered
   * like {@link Store#copyOut}. A reader, or a crash, finds the old file or the new one whole.
   * Tensors that were opened from the old file can no longer read it.
   *
   * <p>If the file is the tensor's own, from {@link #openWritable} or {@link #create}, this is
   * {@link Store#flush}.
   *
   * @throws DataException if the file cannot be written, or the tensor read
   * @throws IllegalArgumentException if NumPy has no such type or shape, or another open tensor of
   *     the store writes to the file
   * @throws IllegalStateException if it would wait for the thread's own lease
   */
  public static void save(Path file, Store store, Tensor tensor) {
    List<Tensor> writers = Writers.of(file, store);
    try {
      if (writers.isEmpty()) {
        replace(file, store, tensor);
      } else if (writers.stream().anyMatch(writer -> isAllOf(writer, tensor))) {
        store.flush(tensor).join();
      } else {
        throw new IllegalArgumentException(
            "%s takes the changes of tensor '%s'; close that first, or save to another file"
                .formatted(file, writers.getFirst().name()));
      }
    } catch (IOException e) {
      throw Faults.cannotBe("saved", file, e);
    } catch (CompletionException e) {
      throw Faults.cannotBe("saved", file, e.getCause() == null ? e : e.getCause());
    }
  }

  private static boolean isAllOf(Tensor whole, Tensor tensor) {
    return tensor.sharesStorageWith(whole) && tensor.shape().equals(whole.shape());
  }

  private static void replace(Path file, Store store, Tensor tensor) throws IOException {
    byte[] header = Header.encode(tensor.elementType(), tensor.shape());
    try (Draft draft = Draft.toReplace(file)) {
      draft.lay(header, tensor.byteSize());
      store.copyOut(tensor, Sink.ofFile(draft.path(), header.length, tensor.byteSize())).join();
      draft.publishOverOld();
    }
  }

  /**
   * Call it once the data's source exists. That notices later changes, but not a file that was
   * replaced just after its header was read.
   */
  private static Description confirm(Path file, Header header) {
    if (!Header.read(file).equals(header)) {
      throw Faults.in(file, "changed while it was being opened");
    }
    Description array = header.array();
    if (array.isFortranOrder() && array.shape().rank() > 1) {
      LOG.log(
          Level.INFO,
          "%s is in Fortran order, so it opens with its axes reversed: %s"
              .formatted(file, array.shape()));
    }
    if (header.spareBytes() > 0) {
      LOG.log(
          Level.WARNING,
          "%s has %d bytes after its array, which are left alone"
              .formatted(file, header.spareBytes()));
    }
    return array;
  }

  private static String nameOf(Path file) {
    return String.valueOf(file.getFileName()).replaceFirst("(?i)(?<=.)\\.npy$", "");
  }
}
