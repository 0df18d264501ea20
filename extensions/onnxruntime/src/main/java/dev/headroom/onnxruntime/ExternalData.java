package dev.headroom.onnxruntime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds the files that an ONNX model keeps tensors in, and reads none of its tensors' bytes. */
final class ExternalData {
  private static final int VARINT = 0;
  private static final int FIXED_64 = 1;
  private static final int SIZED = 2;
  private static final int FIXED_32 = 5;

  /** The messages of {@code onnx.proto} on the way to a location. */
  private enum Kind {
    MODEL,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    EXTERNAL_ENTRY;

    @Nullable Kind ofField(long number) {
      return switch (this) {
        case MODEL -> number == 7 ? GRAPH : null;
        case GRAPH -> number == 1 ? NODE : number == 5 ? TENSOR : null;
        case NODE -> number == 5 ? ATTRIBUTE : null;
        case ATTRIBUTE -> number == 5 ? TENSOR : number == 6 || number == 11 ? GRAPH : null;
        case TENSOR -> number == 13 ? EXTERNAL_ENTRY : null;
        case EXTERNAL_ENTRY -> null;
      };
    }
  }

  private record Message(Kind kind, MemorySegment bytes) {}

  private final Deque<Message> unread = new ArrayDeque<>();
  private final Set<String> locations = new HashSet<>();
  private MemorySegment bytes = MemorySegment.NULL;
  private long at;

  private ExternalData() {}

  static Set<String> locationsIn(MemorySegment model) {
    ExternalData search = new ExternalData();
    search.unread.add(new Message(Kind.MODEL, model));
    try {
      while (!search.unread.isEmpty()) {
        search.read(search.unread.removeLast());
      }
    } catch (IndexOutOfBoundsException _) {
      // The engine says better what is wrong with it.
    }
    return search.locations;
  }

  private void read(Message message) {
    bytes = message.bytes;
    at = 0;
    String key = "";
    String value = "";
    while (at < bytes.byteSize()) {
      long tag = varint();
      int type = (int) (tag & 7);
      long length =
          switch (type) {
            case VARINT -> {
              var _ = varint();
              yield 0;
            }
            case FIXED_64 -> Long.BYTES;
            case FIXED_32 -> Integer.BYTES;
            case SIZED -> varint();
            default -> -1;
          };
      MemorySegment field = bytes.asSlice(at, length);
      at += length;
      Kind inner = message.kind.ofField(tag >>> 3);
      if (type == SIZED && inner != null) {
        unread.add(new Message(inner, field));
      } else if (type == SIZED && message.kind == Kind.EXTERNAL_ENTRY) {
        String text = new String(field.toArray(ValueLayout.JAVA_BYTE), StandardCharsets.UTF_8);
        key = tag >>> 3 == 1 ? text : key;
        value = tag >>> 3 == 2 ? text : value;
      }
    }
    if (key.equals("location")) {
      locations.add(value);
    }
  }

  private long varint() {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      byte next = bytes.get(ValueLayout.JAVA_BYTE, at++);
      value |= (next & 0x7FL) << shift;
      if (next >= 0) {
        return value;
      }
    }
  }
}
