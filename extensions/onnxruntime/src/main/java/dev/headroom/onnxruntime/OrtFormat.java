package dev.headroom.onnxruntime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.LongStream;

/** Looks into a model in the engine's own format, a FlatBuffer that the engine has verified. */
final class OrtFormat {
  private static final ValueLayout.OfInt INT =
      ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
  private static final ValueLayout.OfChar SHORT =
      ValueLayout.JAVA_CHAR_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

  // Places in the tables of ort.fbs.
  private static final int SESSION_MODEL = 1;
  private static final int MODEL_GRAPH = 7;
  private static final int GRAPH_INITIALIZERS = 0;
  private static final int GRAPH_NODES = 2;
  private static final int TENSOR_TYPE = 3;
  private static final int NODE_DOMAIN = 2;
  private static final int NODE_ATTRIBUTES = 10;
  private static final int ATTRIBUTE_GRAPH = 7;

  private static final int STRING = 8;
  private static final List<String> OWN_DOMAINS =
      List.of("", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc");

  private final MemorySegment bytes;

  private OrtFormat(MemorySegment bytes) {
    this.bytes = bytes;
  }

  /**
   * Whether its session may keep objects with destructors in its allocator's memory. A tensor of
   * strings does, and a custom operator might.
   */
  static boolean mayHoldObjects(MemorySegment model) {
    OrtFormat file = new OrtFormat(model);
    return file.target(file.follow(0), SESSION_MODEL)
        .flatMap(inner -> file.target(inner, MODEL_GRAPH))
        .anyMatch(file::mayHoldObjects);
  }

  private boolean mayHoldObjects(long graph) {
    return elements(graph, GRAPH_INITIALIZERS)
            .flatMap(tensor -> field(tensor, TENSOR_TYPE))
            .anyMatch(type -> bytes.get(INT, type) == STRING)
        || elements(graph, GRAPH_NODES)
            .flatMap(node -> target(node, NODE_DOMAIN))
            .anyMatch(domain -> !OWN_DOMAINS.contains(text(domain)))
        || elements(graph, GRAPH_NODES)
            .flatMap(node -> elements(node, NODE_ATTRIBUTES))
            .flatMap(attribute -> target(attribute, ATTRIBUTE_GRAPH))
            .anyMatch(this::mayHoldObjects);
  }

  /** Where a table has a field, if it does. */
  private LongStream field(long table, int index) {
    long layout = table - bytes.get(INT, table);
    int place = (2 + index) * Short.BYTES;
    int offset = place < bytes.get(SHORT, layout) ? bytes.get(SHORT, layout + place) : 0;
    return offset == 0 ? LongStream.empty() : LongStream.of(table + offset);
  }

  private LongStream target(long table, int index) {
    return field(table, index).map(this::follow);
  }

  private LongStream elements(long table, int index) {
    return target(table, index)
        .flatMap(
            vector ->
                LongStream.rangeClosed(1, bytes.get(INT, vector))
                    .map(i -> follow(vector + i * Integer.BYTES)));
  }

  private String text(long at) {
    MemorySegment text = bytes.asSlice(at + Integer.BYTES, bytes.get(INT, at));
    return new String(text.toArray(ValueLayout.JAVA_BYTE), StandardCharsets.UTF_8);
  }

  private long follow(long at) {
    return at + bytes.get(INT, at);
  }
}
