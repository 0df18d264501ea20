package dev.headroom.shard.internal;

import java.nio.ByteBuffer;
import java.util.List;

/**
 * The sizes that decide which messages are sent. All ranks must use the same.
 *
 * @param prefetchBytes the most that the window may be
 * @param prefetchDivisor the window is also at most what a pass leases, over this
 */
record Limits(long prefetchBytes, long prefetchDivisor, long bucketBytes, long messageBytes) {
  /** What a tensor counts for in a shared message at least, as each is pinned on a cache line. */
  static final long LEAST_TENSOR_BYTES = 64;

  byte[] toBytes() {
    return ByteBuffer.allocate(4 * Long.BYTES)
        .putLong(prefetchBytes)
        .putLong(prefetchDivisor)
        .putLong(bucketBytes)
        .putLong(messageBytes)
        .array();
  }

  static Limits leastOf(List<byte[]> all) {
    return all.stream()
        .map(ByteBuffer::wrap)
        .map(
            bytes -> new Limits(bytes.getLong(), bytes.getLong(), bytes.getLong(), bytes.getLong()))
        .reduce(Limits::least)
        .orElseThrow();
  }

  private Limits least(Limits other) {
    return new Limits(
        Math.min(prefetchBytes, other.prefetchBytes),
        Math.max(prefetchDivisor, other.prefetchDivisor),
        Math.min(bucketBytes, other.bucketBytes),
        Math.min(messageBytes, other.messageBytes));
  }
}
