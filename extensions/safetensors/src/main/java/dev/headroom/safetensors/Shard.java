package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.Objects.requireNonNull;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.api.DataException;
import dev.headroom.store.Sink;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.function.BiFunction;

/** One file of a save, laid out and ready to write. A model in a single file is one shard. */
final class Shard {
  /** The widest element. */
  private static final int DATA_ALIGNMENT = 8;

  private final List<Stored> tensors;
  private final List<Stored> inDataOrder;
  private final byte[] header;

  private Shard(List<Stored> tensors, Map<String, String> metadata, Path target) {
    this.tensors = tensors;
    // The format allows no padding between tensors. Widest first aligns them all without it.
    inDataOrder =
        tensors.stream()
            .sorted(Comparator.comparingInt(stored -> -stored.dtype().alignment()))
            .toList();
    header = encode(describe(metadata), target);
  }

  /** Fills shards in order. A tensor larger than the limit gets one to itself. */
  static List<Shard> split(
      List<Stored> tensors, long largestBytes, Map<String, String> metadata, Path target) {
    Json.requireRoom(target, metadata.size(), "metadata keys");
    List<Shard> shards = new ArrayList<>();
    int first = 0;
    long room = largestBytes;
    for (int next = 0; next < tensors.size(); next++) {
      long byteSize = tensors.get(next).tensor().byteSize();
      if (byteSize > room && next > first) {
        shards.add(new Shard(tensors.subList(first, next), metadata, target));
        first = next;
        room = largestBytes;
      }
      room -= byteSize;
    }
    shards.add(new Shard(tensors.subList(first, tensors.size()), metadata, target));
    return shards;
  }

  List<Stored> tensors() {
    return tensors;
  }

  /** Its tensors as they follow the header, with no gaps. */
  List<Stored> inDataOrder() {
    return inDataOrder;
  }

  /** What the file starts with. */
  ByteBuffer header() {
    return ByteBuffer.wrap(header).asReadOnlyBuffer();
  }

  /** Creates the file and forces it to disk. */
  void write(Path file, Store store) throws IOException {
    write(file, store, (_, sink) -> sink);
  }

  /** The same, passing each tensor through what a function makes of its name and its sink. */
  void write(Path file, Store store, BiFunction<String, Sink, Sink> through) throws IOException {
    try (FileChannel channel = FileChannel.open(file, CREATE_NEW, WRITE)) {
      Channels.newOutputStream(channel).write(header);
      long position = header.length;
      for (Stored stored : inDataOrder) {
        long byteSize = stored.tensor().byteSize();
        try {
          Sink sink = through.apply(stored.name(), Sink.ofFile(file, position, byteSize));
          // Not interruptible: a copy left running could write to the file after its removal.
          store.copyOut(stored.tensor(), sink).join();
        } catch (CompletionException | DataException e) {
          Throwable cause = e instanceof CompletionException ? e.getCause() : e;
          throw failure(stored, cause == null ? e : cause);
        }
        position += byteSize;
        // This also ends the save if the thread has been interrupted.
        if (channel.size() != position) {
          throw failure(stored, new IOException("the write fell short"));
        }
      }
      channel.force(true);
    }
  }

  static IOException failure(Stored stored, Throwable cause) {
    return new IOException(
        "tensor %s: %s".formatted(Faults.quote(stored.name()), Faults.reason(cause)), cause);
  }

  private JsonObject describe(Map<String, String> metadata) {
    Map<String, Long> begins = new HashMap<>();
    long end = 0;
    for (Stored stored : inDataOrder) {
      begins.put(stored.name(), end);
      end += stored.tensor().byteSize();
    }
    JsonObject notes = new JsonObject();
    metadata.forEach(notes::addProperty);
    JsonObject root = new JsonObject();
    root.add(Header.METADATA_KEY, notes);
    JsonObject ties = new JsonObject();
    for (Stored stored : tensors) {
      long begin = requireNonNull(begins.get(stored.name()));
      JsonObject fields = new JsonObject();
      fields.addProperty("dtype", stored.dtype().name());
      fields.add("shape", array(stored.tensor().shape().toArray()));
      fields.add("data_offsets", array(begin, begin + stored.tensor().byteSize()));
      root.add(stored.name(), fields);
      stored.tiedNames().forEach(name -> ties.addProperty(name, stored.name()));
    }
    if (!ties.isEmpty()) {
      notes.addProperty(Header.TIES_KEY, ties.toString());
    }
    return root;
  }

  private static JsonArray array(long... numbers) {
    JsonArray array = new JsonArray();
    Arrays.stream(numbers).forEach(array::add);
    return array;
  }

  private static byte[] encode(JsonObject root, Path target) {
    ByteBuffer text;
    try {
      text = UTF_8.newEncoder().encode(CharBuffer.wrap(root.toString()));
    } catch (CharacterCodingException e) {
      throw new DataException(target + ": a name or the metadata is not valid Unicode", e);
    }
    int length = Math.ceilDiv(text.remaining(), DATA_ALIGNMENT) * DATA_ALIGNMENT;
    if (length > Header.LARGEST_BYTES) {
      throw Faults.in(
          target,
          "needs a header of %d bytes, and the format allows %d; use less metadata or smaller shards"
              .formatted(length, Header.LARGEST_BYTES));
    }
    byte[] bytes = new byte[Long.BYTES + length];
    Arrays.fill(bytes, (byte) ' ');
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).putLong(length).put(text);
    return bytes;
  }
}
