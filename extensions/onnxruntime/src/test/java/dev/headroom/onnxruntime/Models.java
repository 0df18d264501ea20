package dev.headroom.onnxruntime;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;

/** Small ONNX files, with the field numbers of {@code onnx.proto}. Each takes int64 "ids". */
final class Models {
  static final int WORDS = 16_384;
  static final int WIDTH = 64;
  static final long WEIGHT_BYTES = (WORDS + WIDTH) * WIDTH * (long) Float.BYTES;

  private static final int FLOAT = 1;
  private static final int INT64 = 7;
  private static final int STRING = 8;
  private static final int BOOL = 9;
  private static final int GRAPH = 5;

  private Models() {}

  /**
   * Looks ids up in a table of 4 MiB, and multiplies them by a matrix that the engine repacks. Its
   * working memory is a float for each pair of ids.
   */
  static Path encoder(Path file, int seed, boolean hasExternalData) throws IOException {
    Random random = new Random(seed);
    Proto table = tensor("table", FLOAT, WORDS, WIDTH);
    if (hasExternalData) {
      Files.write(file.resolveSibling("table.bin"), floats(WORDS * WIDTH, random));
      table.message(13, new Proto().text(1, "location").text(2, "table.bin")).number(14, 1);
    } else {
      table.bytes(9, floats(WORDS * WIDTH, random));
    }
    return write(
        file,
        new Proto()
            .message(5, table)
            .message(
                5, tensor("matrix", FLOAT, WIDTH, WIDTH).bytes(9, floats(WIDTH * WIDTH, random)))
            .message(1, node("Gather", "rows", "table", "ids"))
            .message(1, node("MatMul", "hidden", "rows", "matrix"))
            .message(1, node("Transpose", "columns", "rows"))
            .message(1, node("MatMul", "pairs", "hidden", "columns"))
            .message(1, node("MatMul", "mixed", "pairs", "rows"))
            .message(12, value("hidden", typeOf(FLOAT)))
            .message(12, value("mixed", typeOf(FLOAT))));
  }

  /** Has a table of strings, and outputs of several kinds. */
  static Path assorted(Path file) throws IOException {
    Proto sequence = new Proto().message(4, new Proto().message(1, typeOf(INT64)));
    return write(
        file,
        new Proto()
            .message(
                5,
                tensor("names", STRING, 2).text(6, "zero", "one, which is too long to lie inline"))
            .message(1, node("Gather", "words", "names", "ids"))
            .message(1, node("Size", "count", "ids"))
            .message(1, node("Equal", "same", "ids", "ids"))
            .message(1, node("SequenceConstruct", "twice", "ids", "ids"))
            .message(12, value("words", typeOf(STRING)))
            .message(12, value("count", typeOf(INT64)))
            .message(12, value("same", typeOf(BOOL)))
            .message(12, value("twice", sequence)));
  }

  /** Makes as many zeros as its one id says. */
  static Path zeros(Path file) throws IOException {
    return write(
        file,
        new Proto()
            .message(1, node("ConstantOfShape", "zeros", "ids"))
            .message(12, value("zeros", typeOf(FLOAT))));
  }

  /** Has strings only inside the branches of a condition. */
  static Path branching(Path file) throws IOException {
    Proto choice = node("If", "words", "any");
    for (String name : new String[] {"then_branch", "else_branch"}) {
      Proto branch =
          new Proto()
              .text(2, name)
              .message(5, tensor(name, STRING, 1).text(6, "too long to lie inline, by far"))
              .message(1, node("Gather", name + " words", name, "ids"))
              .message(12, value(name + " words", typeOf(STRING)));
      choice.message(5, new Proto().text(1, name).message(6, branch).number(20, GRAPH));
    }
    return write(
        file,
        new Proto()
            .message(1, node("Equal", "any", "ids", "ids"))
            .message(1, choice)
            .message(12, value("words", typeOf(STRING))));
  }

  private static Path write(Path file, Proto graph) throws IOException {
    Proto anyLength = new Proto().message(1, new Proto().text(2, "length"));
    Proto ids = new Proto().message(1, new Proto().number(1, INT64).message(2, anyLength));
    graph.text(2, "test").message(11, value("ids", ids));
    Proto model =
        new Proto()
            .number(1, 8)
            .text(2, "tests")
            .message(7, graph)
            .message(8, new Proto().number(2, 17));
    return Files.write(file, model.toBytes());
  }

  private static Proto tensor(String name, int type, long... shape) {
    Proto tensor = new Proto().number(2, type).text(8, name);
    for (long size : shape) {
      tensor.number(1, size);
    }
    return tensor;
  }

  private static Proto node(String operator, String output, String... inputs) {
    return new Proto().text(1, inputs).text(2, output).text(4, operator);
  }

  private static Proto typeOf(int element) {
    return new Proto().message(1, new Proto().number(1, element));
  }

  private static Proto value(String name, Proto type) {
    return new Proto().text(1, name).message(2, type);
  }

  private static byte[] floats(int count, Random random) {
    ByteBuffer bytes = ByteBuffer.allocate(count * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    while (bytes.hasRemaining()) {
      bytes.putFloat(random.nextFloat() - 0.5f);
    }
    return bytes.array();
  }
}
