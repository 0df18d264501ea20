package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SPARSE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Builds files byte by byte, apart from the code under test. JSON here has ' in place of ". */
final class Models {
  static final String SINGLE = "model.safetensors";
  static final String INDEX = "model.safetensors.index.json";
  static final String FIRST = "model-00001-of-00002.safetensors";
  static final String SECOND = "model-00002-of-00002.safetensors";
  static final long GIB = 1L << 30;

  private Models() {}

  static String bytesAt(String name, long begin, long end) {
    return "'%s':{'dtype':'U8','shape':[%d],'data_offsets':[%d,%d]}"
        .formatted(name, end - begin, begin, end);
  }

  static byte[] encode(String header, byte[] data) {
    byte[] text = header.replace('\'', '"').getBytes(UTF_8);
    return ByteBuffer.allocate(8 + text.length + data.length)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(text.length)
        .put(text)
        .put(data)
        .array();
  }

  /** Writes a file whose data counts up from 0. */
  static Path file(Path file, String header, int dataBytes) throws IOException {
    return Files.write(file, encode(header, counting(dataBytes)));
  }

  /** Writes a file with one tensor of four bytes. */
  static Path holding(Path file, String tensor) throws IOException {
    return file(file, "{" + bytesAt(tensor, 0, 4) + "}", 4);
  }

  /** Writes a file whose data is a hole, but for some bytes. The last must be among them. */
  static Path sparse(Path file, String header, Map<Long, Integer> marks) throws IOException {
    try (FileChannel channel = FileChannel.open(file, CREATE_NEW, WRITE, SPARSE)) {
      long dataStart = channel.write(ByteBuffer.wrap(encode(header, new byte[0])));
      for (var mark : marks.entrySet()) {
        byte[] value = {mark.getValue().byteValue()};
        channel.write(ByteBuffer.wrap(value), dataStart + mark.getKey());
      }
    }
    return file;
  }

  static Path index(Path folder, String places) throws IOException {
    String text = "{'metadata':{'total_size':8},\n'weight_map':{" + places + "}}\n";
    return Files.writeString(folder.resolve(INDEX), text.replace('\'', '"'));
  }

  /** Writes tensors a and b in a shard each, and returns the index. */
  static Path sharded(Path folder) throws IOException {
    holding(folder.resolve(FIRST), "a");
    holding(folder.resolve(SECOND), "b");
    return index(folder, "'a':'%s','b':'%s'".formatted(FIRST, SECOND));
  }

  /**
   * Copies out a file that safetensors 0.8.0 wrote from PyTorch 2.13. It has a 2 by 3 tensor of
   * each dtype that they share, named after PyTorch's type, whose bytes count up from 0.
   */
  static Path reference(Path folder) throws IOException {
    try (InputStream fixture = Models.class.getResourceAsStream("/reference.safetensors")) {
      return Files.write(folder.resolve("reference.safetensors"), fixture.readAllBytes());
    }
  }

  static byte[] counting(int length) {
    byte[] bytes = new byte[length];
    for (int i = 0; i < length; i++) {
      bytes[i] = (byte) (i % 251);
    }
    return bytes;
  }

  static byte[] read(Listing listing, String name) throws IOException {
    return read(listing, name, 0, (int) listing.find(name).orElseThrow().source().byteSize());
  }

  static byte[] read(Listing listing, String name, long offset, int length) throws IOException {
    byte[] bytes = new byte[length];
    listing.find(name).orElseThrow().source().read(offset, MemorySegment.ofArray(bytes));
    return bytes;
  }

  static List<String> names(Path model) {
    try (Listing listing = Safetensors.list(model)) {
      return listing.entries().stream().map(Entry::name).toList();
    }
  }

  static List<String> filesIn(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(file -> file.getFileName().toString()).sorted().toList();
    }
  }

  static void assertRefused(Path model, String... words) {
    assertThatThrownBy(() -> Safetensors.list(model).close())
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(words)
        .satisfies(e -> assertThat(e.getMessage()).hasLineCount(1).hasSizeLessThan(700));
  }

  /** The files under a folder that this process has open, as far as the system tells. */
  static List<Path> openFilesIn(Path folder) throws IOException {
    Path descriptors = Path.of("/proc/self/fd");
    assumeTrue(Files.isDirectory(descriptors), "This system does not list open files");
    List<Path> open = new ArrayList<>();
    for (String descriptor : filesIn(descriptors)) {
      try {
        open.add(Files.readSymbolicLink(descriptors.resolve(descriptor)));
      } catch (NoSuchFileException _) {
        // It was the listing's own.
      }
    }
    Path real = folder.toRealPath();
    return open.stream().filter(file -> file.startsWith(real)).toList();
  }
}
