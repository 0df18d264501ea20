package dev.headroom.benchmarks.codec;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Tensors cut into pieces as the store cuts them, each with memory of its own for every result. */
final class Workload {
  private final Codec codec;
  private final ElementType type;
  private final List<Piece> pieces = new ArrayList<>();

  private static final class Piece {
    final MemorySegment plain;
    final MemorySegment encoded;
    final MemorySegment decoded;
    long length;

    Piece(MemorySegment plain, Arena arena) {
      this.plain = plain;
      encoded = arena.allocate(Math.max(plain.byteSize(), Codec.BLOCK_BYTES), Codec.BLOCK_BYTES);
      decoded = arena.allocate(plain.byteSize(), Codec.BLOCK_BYTES);
    }
  }

  /** Encodes and decodes once, and checks the result if the codec is lossless. */
  Workload(Codec codec, ElementType type, List<MemorySegment> tensors, Arena arena) {
    this.codec = codec;
    this.type = type;
    for (MemorySegment tensor : tensors) {
      for (long at = 0; at < tensor.byteSize(); at += Codec.LARGEST_PIECE_BYTES) {
        long length = Math.min(Codec.LARGEST_PIECE_BYTES, tensor.byteSize() - at);
        pieces.add(new Piece(tensor.asSlice(at, length), arena));
      }
    }
    encode();
    decode();
    if (codec.isLossless() && pieces.stream().anyMatch(p -> p.plain.mismatch(p.decoded) >= 0)) {
      throw new IllegalStateException(codec.name() + " did not give back what it was given");
    }
  }

  void encode() {
    for (Piece piece : pieces) {
      piece.length = codec.encode(type, piece.plain, piece.encoded);
    }
  }

  void decode() {
    for (Piece piece : pieces) {
      if (piece.length < 0) {
        piece.decoded.copyFrom(piece.plain);
      } else {
        codec.decode(type, piece.encoded.asSlice(0, piece.length), piece.decoded);
      }
    }
  }

  long plainBytes() {
    return pieces.stream().mapToLong(piece -> piece.plain.byteSize()).sum();
  }

  /** Stored bytes over plain ones. */
  double ratio() {
    long stored =
        pieces.stream().mapToLong(p -> p.length < 0 ? p.plain.byteSize() : p.length).sum();
    return (double) stored / plainBytes();
  }
}
