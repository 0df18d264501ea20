package dev.headroom.it.npy;

import static dev.headroom.api.ElementType.FLOAT32;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.npy.Npy;
import dev.headroom.store.Sink;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Exchanges files with real NumPy, whose half is {@code numpy_side.py}. */
class NumPyTest {
  private static final String PYTHON =
      Objects.requireNonNullElse(System.getenv("NUMPY_PYTHON"), "python3");
  private static final Logger LOG = Logger.getLogger(Npy.class.getName());

  private static final List<ElementType> TYPES =
      List.of(
          ElementType.BOOL,
          ElementType.INT8,
          ElementType.UINT8,
          ElementType.INT16,
          ElementType.UINT16,
          ElementType.INT32,
          ElementType.UINT32,
          ElementType.INT64,
          ElementType.UINT64,
          ElementType.FLOAT16,
          FLOAT32,
          ElementType.FLOAT64,
          Npy.COMPLEX64,
          Npy.COMPLEX128);
  private static final Shape SHAPE = Shape.of(2, 3, 4);

  private final Headroom headroom =
      Headroom.builder()
          .backend("host")
          .deviceBudget(ByteSize.ofMebibytes(8))
          .hostBudget(ByteSize.ofMebibytes(16))
          .open();
  private final Scope scope = headroom.newScope("arrays");
  private final DeviceStream stream = headroom.device().newStream();

  @TempDir Path folder;

  /** Not before all, since Surefire says nothing of a class that is skipped there. */
  @BeforeEach
  void requireNumPy() throws InterruptedException {
    boolean isPresent;
    try {
      isPresent = new ProcessBuilder(PYTHON, "-c", "import numpy").start().waitFor() == 0;
    } catch (IOException _) {
      isPresent = false;
    }
    Prerequisites.require(isPresent, PYTHON + " has no NumPy; set NUMPY_PYTHON to one that has");
  }

  @AfterEach
  void close() {
    LOG.setFilter(null);
    headroom.close();
  }

  @Test
  void numPysFilesOfEveryTypeVersionAndOrderAreReadAndUpdated() throws Exception {
    LOG.setFilter(line -> !line.getMessage().contains("Fortran order"));
    numPy("write");
    for (ElementType type : TYPES) {
      for (String form : List.of("1-C", "2-C", "3-C", "1-F", "2-F", "3-F")) {
        Path file = folder.resolve(type + "-" + form + ".npy");
        assertThat(Npy.describe(file))
            .isEqualTo(new Npy.Description(type, SHAPE, form.endsWith("F")));
        try (Tensor tensor = Npy.open(file, scope)) {
          assertHasValues(tensor);
        }
        fill(innerBlock(Npy.openWritable(file, scope)));
      }
    }
    scope.close();
    numPy("check_updated");
  }

  @Test
  void numPyReadsFilesOfEveryTypeThatWereCreatedOrSaved() throws Exception {
    for (ElementType type : TYPES) {
      Tensor tensor = Npy.create(folder.resolve(type + "-created.npy"), scope, type, SHAPE);
      fill(innerBlock(tensor));
      Npy.save(folder.resolve(type + "-saved.npy"), scope.store(), innerBlock(tensor));
      scope.store().flush(tensor).join();
    }
    numPy("check_made");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "NumPy's file would not be sparse")
  void sparseFilesPastFourGibibytesGoBothWays() throws Exception {
    numPy("write_large");
    Tensor theirs = Npy.openWritable(folder.resolve("numpy.npy"), scope);
    Shape shape = theirs.shape();
    assertThat(theirs.byteSize()).isEqualTo(6L << 30);
    long rows = shape.dimension(1);
    long columns = shape.dimension(2);
    long[] extent = {1, 2, 3};
    assertHasValues(theirs.block(new long[] {2, rows - 2, columns - 3}, extent));

    Tensor ours = Npy.create(folder.resolve("headroom.npy"), scope, FLOAT32, shape);
    for (Tensor tensor : List.of(theirs, ours)) {
      fill(tensor.block(new long[] {2, rows - 4, columns - 5}, extent));
    }
    scope.close();
    numPy("check_large");
  }

  private static Tensor innerBlock(Tensor tensor) {
    return tensor.block(new long[] {0, 1, 1}, new long[] {2, 2, 2});
  }

  private void fill(Tensor view) {
    MemorySegment values = MemorySegment.ofArray(values(view));
    try (Lease lease = scope.store().lease(stream).write(view).acquire()) {
      MemorySegment memory = Host.segment(lease, view);
      Host.launch(stream, () -> memory.copyFrom(values));
    }
  }

  private void assertHasValues(Tensor tensor) {
    byte[] contents = new byte[(int) tensor.byteSize()];
    scope.store().copyOut(tensor, Sink.of(contents)).join();
    assertThat(contents).as(tensor.name()).isEqualTo(values(tensor));
  }

  /** What the script's function of this name gives for the tensor's type and shape. */
  private static byte[] values(Tensor tensor) {
    ByteBuffer bytes = ByteBuffer.allocate((int) tensor.byteSize()).order(ByteOrder.nativeOrder());
    for (int index = 0; bytes.hasRemaining(); index++) {
      int signed = index - 3;
      switch (tensor.elementType().name()) {
        case "bool" -> bytes.put((byte) (signed % 3 == 0 ? 1 : 0));
        case "int8", "uint8" -> bytes.put((byte) signed);
        case "int16", "uint16" -> bytes.putShort((short) signed);
        case "int32", "uint32" -> bytes.putInt(signed);
        case "int64", "uint64" -> bytes.putLong(signed);
        case "float16" -> bytes.putShort(Float.floatToFloat16(signed / 4f));
        case "float32" -> bytes.putFloat(signed / 4f);
        case "float64" -> bytes.putDouble(signed / 4.0);
        case "complex64" -> bytes.putFloat(signed / 4f).putFloat((float) index);
        case "complex128" -> bytes.putDouble(signed / 4.0).putDouble(index);
        default -> throw new AssertionError(tensor.elementType());
      }
    }
    return bytes.array();
  }

  private void numPy(String step) throws IOException, InterruptedException {
    Process python =
        new ProcessBuilder(
                PYTHON, "-W", "error", "src/test/python/numpy_side.py", step, folder.toString())
            .redirectErrorStream(true)
            .start();
    String said = new String(python.getInputStream().readAllBytes(), UTF_8);
    assertThat(python.waitFor()).as(said).isZero();
  }
}
