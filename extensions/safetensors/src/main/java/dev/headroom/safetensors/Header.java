package dev.headroom.safetensors;

import dev.headroom.api.Shape;
import java.io.IOException;
import java.io.StringReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one file holds, checked against itself and against the file's size. */
record Header(List<Entry> entries, Map<String, String> metadata) {
  /** The reference library's limit. */
  static final int LARGEST_BYTES = 100_000_000;

  /**
   * Four times NumPy's limit. It keeps a header of nothing but dimensions from filling the heap.
   */
  static final int LARGEST_RANK = 256;

  static final String METADATA_KEY = "__metadata__";

  /** A metadata key. Its value is a JSON object from each further name to the stored one. */
  static final String TIES_KEY = "headroom.tied";

  private record Slot(String name, Dtype dtype, Shape shape, long begin, long end) {}

  static Header read(OpenFile file) {
    long length = readLength(file);
    List<Slot> slots = new ArrayList<>();
    Map<String, String> metadata = new LinkedHashMap<>();
    Json.parse(
        file,
        Long.BYTES,
        length,
        "the header",
        (json, key) -> {
          if (key.equals(METADATA_KEY)) {
            metadata.putAll(json.strings("the metadata"));
          } else {
            slots.add(new Fields(file.path(), key).read(json));
          }
        });
    long dataStart = Long.BYTES + length;
    requireExactCover(file.path(), slots, file.byteSize() - dataStart);

    Map<String, List<String>> tiedNames = readTies(file.path(), slots, metadata.remove(TIES_KEY));
    List<Entry> entries = new ArrayList<>();
    for (Slot slot : slots) {
      entries.add(
          new Entry(
              slot.name,
              tiedNames.getOrDefault(slot.name, List.of()),
              slot.dtype.elementType,
              slot.shape,
              file.path(),
              file.range(dataStart + slot.begin, slot.end - slot.begin)));
    }
    return new Header(entries, metadata);
  }

  private static long readLength(OpenFile file) {
    try {
      String fault;
      if (file.byteSize() < Long.BYTES) {
        fault = "is truncated: it has only %d bytes; copy it again".formatted(file.byteSize());
      } else {
        byte[] bytes = file.stream(0, Long.BYTES).readNBytes(Long.BYTES);
        long length = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getLong();
        if (length < "{}".length() || length > LARGEST_BYTES) {
          fault =
              "is not safetensors: it declares a header of %s bytes, and the format allows 2 to %d"
                  .formatted(Long.toUnsignedString(length), LARGEST_BYTES);
        } else if (length > file.byteSize() - Long.BYTES) {
          fault =
              "is truncated: it declares a header of %d bytes, but has %d in all; copy it again"
                  .formatted(length, file.byteSize());
        } else {
          return length;
        }
      }
      // Only now, since a good length can start like a pickle.
      throw Faults.in(file.path(), Lookalike.explain(file.opening()).orElse(fault));
    } catch (IOException e) {
      throw Faults.unreadable(file.path(), e);
    }
  }

  private static void requireExactCover(Path file, List<Slot> slots, long dataBytes) {
    List<Slot> ordered = new ArrayList<>(slots);
    ordered.sort(Comparator.comparingLong(Slot::begin).thenComparingLong(Slot::end));
    long covered = 0;
    String previous = "";
    for (Slot slot : ordered) {
      if (slot.begin < covered) {
        throw Faults.inTensor(file, slot.name, "overlaps tensor " + Faults.quote(previous));
      }
      if (slot.begin > covered) {
        throw Faults.inTensor(
            file, slot.name, "follows a hole of %d bytes".formatted(slot.begin - covered));
      }
      if (slot.end > dataBytes) {
        throw Faults.in(
            file,
            "is truncated in tensor %s: it lacks %d bytes; copy it again"
                .formatted(Faults.quote(slot.name), ordered.getLast().end - dataBytes));
      }
      covered = slot.end;
      previous = slot.name;
    }
    if (covered < dataBytes) {
      String last = slots.isEmpty() ? "the header" : "tensor " + Faults.quote(previous);
      throw Faults.in(
          file, "has %d bytes after %s that nothing uses".formatted(dataBytes - covered, last));
    }
  }

  private static Map<String, List<String>> readTies(
      Path file, List<Slot> slots, @Nullable String ties) {
    Map<String, List<String>> tiedNames = new HashMap<>();
    if (ties == null) {
      return tiedNames;
    }
    slots.forEach(slot -> tiedNames.put(slot.name, new ArrayList<>()));
    String what = "metadata " + Faults.quote(TIES_KEY);
    Json.parse(
        new StringReader(ties),
        file,
        what,
        (json, name) -> {
          String stored = json.string(Faults.quote(name) + " in " + what);
          List<String> names = tiedNames.get(stored);
          if (names == null) {
            throw Faults.inTensor(
                file, name, "is tied to %s, which the file lacks".formatted(Faults.quote(stored)));
          }
          names.add(name);
        });
    return tiedNames;
  }

  /** One tensor's fields, which come in any order. */
  private static final class Fields {
    private final Path file;
    private final String name;
    private @Nullable String dtype;
    private long @Nullable [] dimensions;
    private long @Nullable [] offsets;

    Fields(Path file, String name) {
      this.file = file;
      this.name = name;
    }

    Slot read(Json json) throws IOException {
      String tensor = "tensor " + Faults.quote(name);
      json.object(
          tensor,
          (_, key) -> {
            switch (key) {
              case "dtype" -> dtype = json.string("dtype of " + tensor);
              case "shape" -> dimensions = json.counts("shape of " + tensor, LARGEST_RANK);
              case "data_offsets" -> offsets = json.counts("data_offsets of " + tensor, 2);
              default -> json.skip();
            }
          });
      if (dtype == null || dimensions == null || offsets == null || offsets.length != 2) {
        throw Faults.inTensor(file, name, "needs a dtype, a shape and two data_offsets");
      }
      return slot(dtype, dimensions, offsets[0], offsets[1]);
    }

    private Slot slot(String dtypeName, long[] dimensions, long begin, long end) {
      Dtype known =
          Dtype.named(dtypeName)
              .orElseThrow(
                  () ->
                      Faults.inTensor(file, name, "has unknown dtype " + Faults.quote(dtypeName)));
      Shape shape;
      long byteSize;
      try {
        shape = Shape.of(dimensions);
        byteSize = known.elementType.byteSize(shape);
      } catch (IllegalArgumentException e) {
        throw Faults.inTensor(
            file, name, "has an impossible shape. " + Faults.brief(String.valueOf(e.getMessage())));
      }
      if (end - begin != byteSize) {
        throw Faults.inTensor(
            file,
            name,
            "is %s %s, which takes %d bytes, but its data_offsets are [%d, %d]"
                .formatted(known, Faults.brief(shape), byteSize, begin, end));
      }
      return new Slot(name, known, shape, begin, end);
    }
  }
}
