package dev.headroom.safetensors;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.headroom.api.DataException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.shard.ShardedStore;
import dev.headroom.shard.ShardedTensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletionException;

/** One file of a save, into which every rank writes the pieces that it owns. */
final class SharedDraft {
  private static final int BUFFER_BYTES = 1 << 20;

  /**
   * This rank's piece of a stored tensor.
   *
   * @param bytesAfter how much of the tensor follows it
   */
  private record Piece(Stored stored, Tensor contents, long position, long bytesAfter) {}

  private final ShardedStore ranks;
  private final Path file;
  private final Shard layout;
  private final long byteSize;
  private final List<Piece> pieces = new ArrayList<>();
  private final List<String> checksums = new ArrayList<>();

  SharedDraft(
      ShardedStore ranks,
      Path file,
      Map<String, ? extends Tensor> tensors,
      Map<String, String> metadata) {
    this.ranks = ranks;
    this.file = file;
    layout = Shard.split(Stored.of(tensors, file), Long.MAX_VALUE, metadata, file).getFirst();
    long position = layout.header().remaining();
    for (Stored stored : layout.inDataOrder()) {
      Tensor whole = stored.tensor();
      Tensor own = ranks.rank() == 0 ? whole : whole.range(0, 0);
      long skipped = 0;
      if (whole instanceof ShardedTensor sharded) {
        own = sharded.shard();
        skipped = whole.elementType().byteSize(Shape.of(sharded.shardRange().first()));
      }
      pieces.add(
          new Piece(stored, own, position + skipped, whole.byteSize() - skipped - own.byteSize()));
      position += whole.byteSize();
    }
    byteSize = position;
  }

  ByteBuffer header() {
    return layout.header();
  }

  /** The checksum of each tensor that is not sharded, all of which every rank must have alike. */
  Map<String, String> localChecksums() throws IOException {
    Map<String, String> sums = new TreeMap<>();
    for (Piece piece : pieces) {
      Tensor tensor = piece.stored().tensor();
      if (!(tensor instanceof ShardedTensor)) {
        sums.put(
            piece.stored().name(), copy(piece.stored(), tensor, new Nowhere(tensor.byteSize())));
      }
    }
    return sums;
  }

  /** Creates the file at its full length, so that no two machines race to extend it. */
  void create() throws IOException {
    try (FileChannel channel = FileChannel.open(file, CREATE_NEW, WRITE)) {
      writeFully(channel, ByteBuffer.allocate(1), byteSize - 1);
      writeFully(channel, layout.header(), 0);
      channel.force(true);
    }
  }

  /** It opens the file once, so a rank that outlives its job cannot reach a later draft. */
  void write() throws IOException {
    try (FileChannel channel = FileChannel.open(file, WRITE)) {
      for (Piece piece : pieces) {
        checksums.add(copy(piece.stored(), piece.contents(), new Place(file, channel, piece)));
      }
      channel.force(true);
    }
  }

  /** Once all have written, shows up a file system on which one rank's writes undo another's. */
  void readBack() throws IOException {
    MemorySegment buffer = MemorySegment.ofArray(new byte[BUFFER_BYTES]);
    try (FileChannel channel = FileChannel.open(file)) {
      for (int i = 0; i < pieces.size(); i++) {
        if (!Checksum.of(new Place(file, channel, pieces.get(i)), buffer)
            .equals(checksums.get(i))) {
          throw Shard.failure(
              pieces.get(i).stored(),
              new IOException(
                  "it reads back changed; use a file system that several machines can write to at once"));
        }
      }
    }
  }

  /** Joins all ranks' checksums into those of the whole tensors, by name. */
  Map<String, String> joinChecksums() {
    ByteBuffer own = ByteBuffer.allocate(pieces.size() * Integer.BYTES);
    for (int i = 0; i < pieces.size(); i++) {
      own.putInt(
          CrcShift.past(HexFormat.fromHexDigits(checksums.get(i)), pieces.get(i).bytesAfter()));
    }
    List<ByteBuffer> all =
        ranks.exchange("a save's checksums", own.array()).stream().map(ByteBuffer::wrap).toList();
    Map<String, String> joined = new TreeMap<>();
    for (Piece piece : pieces) {
      int checksum = 0;
      for (ByteBuffer its : all) {
        checksum ^= its.getInt();
      }
      joined.put(piece.stored().name(), HexFormat.of().toHexDigits(checksum));
    }
    return joined;
  }

  /** Returns the checksum of what it copied. */
  private String copy(Stored stored, Tensor contents, Sink target) throws IOException {
    Checksum sink = new Checksum(target);
    try {
      ranks.runtime().store().copyOut(contents, sink).join();
    } catch (CompletionException | DataException e) {
      throw Shard.failure(
          stored, e instanceof CompletionException && e.getCause() != null ? e.getCause() : e);
    }
    return sink.value();
  }

  private record Nowhere(long byteSize) implements Sink {
    @Override
    public void write(long offset, MemorySegment bytes) {}
  }

  private static void writeFully(FileChannel channel, ByteBuffer bytes, long position)
      throws IOException {
    while (bytes.hasRemaining()) {
      channel.write(bytes, position + bytes.position());
    }
  }

  /** A piece's range of the open file. The store hands over a page at a time. */
  private record Place(Path file, FileChannel channel, Piece piece) implements Source, Sink {
    @Override
    public long byteSize() {
      return piece.contents().byteSize();
    }

    @Override
    public boolean isThreadConfined() {
      return false;
    }

    @Override
    public void write(long offset, MemorySegment bytes) throws IOException {
      writeFully(channel, bytes.asByteBuffer(), piece.position() + offset);
    }

    @Override
    public void read(long offset, MemorySegment target) throws IOException {
      for (ByteBuffer bytes = target.asByteBuffer(); bytes.hasRemaining(); ) {
        if (channel.read(bytes, piece.position() + offset + bytes.position()) < 0) {
          throw new EOFException("the write fell short");
        }
      }
    }

    @Override
    public String toString() {
      return file.toString();
    }
  }
}
