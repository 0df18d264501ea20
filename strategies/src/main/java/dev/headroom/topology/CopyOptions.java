package dev.headroom.topology;

import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How copies between devices are made. Immutable. */
public final class CopyOptions {
  private static final CopyOptions DEFAULTS =
      new CopyOptions(
          true, ByteSize.ofMebibytes(256), Synchronization.STREAM_EVENTS, null, ElementType.UINT8);

  private final boolean peerAccess;
  private final ByteSize largestChunk;
  private final Synchronization synchronization;
  private final @Nullable String codec;
  private final ElementType bufferType;

  private CopyOptions(
      boolean peerAccess,
      ByteSize largestChunk,
      Synchronization synchronization,
      @Nullable String codec,
      ElementType bufferType) {
    this.peerAccess = peerAccess;
    this.largestChunk = largestChunk;
    this.synchronization = Objects.requireNonNull(synchronization);
    this.codec = codec;
    this.bufferType = Objects.requireNonNull(bufferType);
  }

  /**
   * Peer access where there is any, chunks of at most 256 MiB, {@link
   * Synchronization#STREAM_EVENTS} and no codec.
   */
  public static CopyOptions defaults() {
    return DEFAULTS;
  }

  /** Whether copies may use peer access. Without it, all are staged. */
  public CopyOptions withPeerAccess(boolean allowed) {
    return new CopyOptions(allowed, largestChunk, synchronization, codec, bufferType);
  }

  /**
   * The most bytes in one call to a driver.
   *
   * @throws IllegalArgumentException if it is less than {@link Codec#BLOCK_BYTES}
   */
  public CopyOptions withLargestChunk(ByteSize size) {
    if (size.bytes() < Codec.BLOCK_BYTES) {
      throw new IllegalArgumentException(
          "The largest chunk is at least %s, not %s"
              .formatted(new ByteSize(Codec.BLOCK_BYTES), size));
    }
    return new CopyOptions(peerAccess, size, synchronization, codec, bufferType);
  }

  /** Who waits for a copy. */
  public CopyOptions withSynchronization(Synchronization mode) {
    return new CopyOptions(peerAccess, largestChunk, mode, codec, bufferType);
  }

  /**
   * Passes staged pieces through the named codec, or {@code none}. A lossy one makes every copy
   * between two devices staged, so that results do not depend on the topology. Copying a type that
   * the codec does not support throws {@link IllegalArgumentException}.
   */
  public CopyOptions withCodec(String name) {
    return new CopyOptions(
        peerAccess, largestChunk, synchronization, Objects.requireNonNull(name), bufferType);
  }

  /** What a codec takes the bytes of buffers for; {@code uint8} by default. Tensors have a type. */
  public CopyOptions withBufferType(ElementType type) {
    return new CopyOptions(peerAccess, largestChunk, synchronization, codec, type);
  }

  /** As set by {@link #withPeerAccess}. */
  public boolean allowsPeerAccess() {
    return peerAccess;
  }

  /** As set by {@link #withLargestChunk}. */
  public ByteSize largestChunk() {
    return largestChunk;
  }

  /** As set by {@link #withSynchronization}. */
  public Synchronization synchronization() {
    return synchronization;
  }

  /** As set by {@link #withCodec}. A runtime's default codec never applies to copies. */
  public Optional<String> codec() {
    return Optional.ofNullable(codec);
  }

  /** As set by {@link #withBufferType}. */
  public ElementType bufferType() {
    return bufferType;
  }
}
