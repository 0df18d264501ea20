package dev.headroom.benchmarks.arrays;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Scratch;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.npy.Npy;
import dev.headroom.store.Sink;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;

/**
 * Files that go between Headroom and the NumPy that {@code --python} names.
 *
 * <p>NumPy writes each of 14 types in each of the format's three versions, and all must be read.
 */
final class NumPyExchange {
  private static final List<String> TYPES =
      List.of(
          "bool",
          "int8",
          "uint8",
          "int16",
          "uint16",
          "int32",
          "uint32",
          "int64",
          "uint64",
          "float16",
          "float32",
          "float64",
          "complex64",
          "complex128");
  private static final int VERSIONS = 3;

  /** Tells a Python that lacks NumPy from a script that fails. */
  private static final String IMPORTED = "imported";

  private static final Shape SHAPE = Shape.of(3, 5, 7);

  private static final String WRITE =
      """
      for name in sys.argv[2:]:
          array = (numpy.arange(105).reshape(3, 5, 7) * 37 % 101).astype(name)
          array.tofile(f'{sys.argv[1]}/{name}.raw')
          for version in 1, 2, 3:
              with open(f'{sys.argv[1]}/{name}-{version}.npy', 'wb') as file:
                  numpy.lib.format.write_array(file, array, (version, 0))
      print(numpy.__version__)
      """;

  private static final String READ =
      """
      array = numpy.load(sys.argv[1])
      print(array.dtype, list(array.shape), zlib.crc32(array.tobytes()))
      """;

  private NumPyExchange() {}

  /** Headroom reads NumPy's files of every type, in every version of the format. */
  static void run(Trial trial) throws IOException {
    try (Scratch scratch = new Scratch();
        Headroom headroom = Headroom.builder().backend("host").open()) {
      List<String> arguments = new ArrayList<>(TYPES);
      arguments.addFirst(scratch.resolve("").toString());
      trial.note("NumPy %s", python(trial, WRITE, arguments));
      Scope scope = headroom.newScope("numpy");
      for (String type : TYPES) {
        byte[] expected = Files.readAllBytes(scratch.resolve(type + ".raw"));
        for (int version = 1; version <= VERSIONS; version++) {
          Tensor array = Npy.open(scratch.resolve(type + "-" + version + ".npy"), scope);
          requireSame(type + " " + SHAPE, array.elementType().name() + " " + array.shape());
          byte[] read = new byte[expected.length];
          headroom.store().copyOut(array, Sink.of(read)).join();
          PlainJava.requireEqual(
              "Reading " + array.name(),
              MemorySegment.ofArray(expected),
              MemorySegment.ofArray(read));
        }
      }
      trial.add(
          Figure.of("NumPy's files that Headroom reads", scope.tensors().size(), Unit.COUNT)
              .atLeast(TYPES.size() * VERSIONS)
              .beside("types", TYPES.size(), Unit.COUNT));
    }
  }

  /** Has NumPy load a file that should hold these values, if there is a NumPy. */
  static void checkResult(Trial trial, Path file, Shape shape, int[] values) throws IOException {
    CRC32 checksum = new CRC32();
    ByteBuffer one = ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.nativeOrder());
    for (int value : values) {
      checksum.update(one.clear().putInt(value).flip());
    }
    try {
      requireSame(
          "int32 " + shape + " " + checksum.getValue(),
          python(trial, READ, List.of(file.toString())));
      trial.note("NumPy reads the result, and finds the same type, shape and checksum");
    } catch (CannotRunException e) {
      trial.unmeasured("NumPy's reading of the result", String.valueOf(e.getMessage()));
    }
  }

  private static void requireSame(String expected, String found) {
    if (!found.equals(expected)) {
      throw new IllegalStateException("A file of %s was read as %s".formatted(expected, found));
    }
  }

  /** The last line that a script prints. */
  private static String python(Trial trial, String script, List<String> arguments)
      throws IOException {
    String program = trial.options().python();
    List<String> command = new ArrayList<>(List.of(program, "-c"));
    command.add("import numpy, sys, zlib\nprint('%s')\n%s".formatted(IMPORTED, script));
    command.addAll(arguments);
    Process process;
    try {
      process = new ProcessBuilder(command).redirectErrorStream(true).start();
    } catch (IOException e) {
      throw new CannotRunException("%s (--python is %s)".formatted(e.getMessage(), program));
    }
    List<String> lines =
        new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8)
            .lines()
            .toList();
    int status = process.onExit().join().exitValue();
    if (!lines.contains(IMPORTED)) {
      throw new CannotRunException("There is no NumPy (--python is %s)".formatted(program));
    }
    if (status != 0) {
      throw new IllegalStateException("NumPy failed: " + String.join(" ", lines));
    }
    return lines.getLast();
  }
}
