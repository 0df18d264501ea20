package dev.headroom.npy;

import static dev.headroom.api.ElementType.INT32;
import static dev.headroom.api.ElementType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;

class SaveTest extends OnHost {
  private Tensor counts;

  @BeforeEach
  void makeTensor() {
    counts = scope.tensor("counts", INT32, Shape.of(2, 3), Source.of(COUNTS));
  }

  @Test
  void aViewIsSavedWithItsOwnShape() {
    Npy.save(file, store, counts.rows(1, 1));
    assertThat(Npy.describe(file).shape()).isEqualTo(Shape.of(1, 3));
    assertThat(intsIn(file)).containsExactly(3, 4, 5);
  }

  @Test
  void aBlockIsSavedDenselyPacked() {
    Npy.save(file, store, counts.block(new long[] {0, 1}, new long[] {2, 2}));
    assertThat(Npy.describe(file).shape()).isEqualTo(Shape.of(2, 2));
    assertThat(intsIn(file)).containsExactly(1, 2, 4, 5);
  }

  @Test
  void everyRankHasAnAlignedHeaderThatReadsBack() throws IOException {
    for (int rank = 0; rank <= 64; rank++) {
      long[] dimensions = new long[rank];
      Arrays.fill(dimensions, 1);
      byte[] header = Header.encode(UINT8, Shape.of(dimensions));
      assertThat(header.length % 64).isZero();
      Files.write(file, Arrays.copyOf(header, header.length + 1));
      assertThat(Npy.describe(file).shape()).isEqualTo(Shape.of(dimensions));
    }
  }

  @Test
  void aTensorCanReplaceTheFileThatItCameFrom() throws IOException {
    Tensor opened = Npy.open(Files.write(file, recorded("int32.npy")), scope);
    Npy.save(file, store, opened.range(4, 2));
    assertThat(intsIn(file)).containsExactly(4, 5);
    assertThat(filesInFolder()).containsExactly(file);
  }

  @Test
  void aWritableTensorThatIsSavedToItsOwnFileGoesOnWritingIt() {
    try (Tensor own = Npy.create(file, scope, INT32, counts.shape())) {
      store.copyIn(Source.of(COUNTS), own).join();
      Npy.save(folder.resolve(".").resolve(file.getFileName()), store, own);
      assertThat(intsIn(file)).containsExactly(COUNTS);

      store.copyIn(Source.of(new int[] {9}), own, 0).join();
    }
    assertThat(intsIn(file)).containsExactly(9, 1, 2, 3, 4, 5);
  }

  @Test
  void aFileIsReplacedOnlyOnceTheTensorThatWritesItIsClosed() {
    try (Tensor own = Npy.create(file, scope, INT32, counts.shape())) {
      for (Tensor other : List.of(counts, own.rows(0, 1), own.range(0, 6))) {
        assertThatThrownBy(() -> Npy.save(file, store, other))
            .isInstanceOf(IllegalArgumentException.class)
            .hasMessageContaining("takes the changes of tensor 'array'");
      }
    }
    Npy.save(file, store, counts);
    assertThat(intsIn(file)).containsExactly(COUNTS);
  }

  @Test
  void aSaveThatFailsHalfWayLeavesTheOldFileAndNoOther() throws IOException {
    Files.write(file, recorded("int32.npy"));
    Source failing =
        new Source() {
          @Override
          public long byteSize() {
            return 32 << 20;
          }

          @Override
          public void read(long offset, MemorySegment target) throws IOException {
            if (offset + target.byteSize() == byteSize()) {
              throw new IOException("a bad sector");
            }
          }
        };
    Tensor tensor = scope.tensor("failing", UINT8, Shape.of(failing.byteSize()), failing);
    assertThatThrownBy(() -> Npy.save(file, store, tensor))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(file + ": cannot be saved", "a bad sector");
    assertThat(file).hasBinaryContent(recorded("int32.npy"));
    assertThat(filesInFolder()).containsExactly(file);
  }

  @Test
  void aFolderIsNotReplaced() throws IOException {
    Files.createDirectory(file);
    assertThatThrownBy(() -> Npy.save(file, store, counts))
        .hasMessage(file + ": cannot be saved: it is no regular file");
    assertThat(file).isEmptyDirectory();
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "It has no POSIX permissions")
  void aLinkStaysALinkAndAPrivateFilePrivate() throws IOException {
    Path real = copyOf("scalar.npy");
    Files.setPosixFilePermissions(real, PosixFilePermissions.fromString("rw-------"));
    Npy.save(Files.createSymbolicLink(file, real), store, counts);
    assertThat(file).isSymbolicLink();
    assertThat(real).hasBinaryContent(recorded("int32.npy"));
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(real)))
        .isEqualTo("rw-------");
  }
}
