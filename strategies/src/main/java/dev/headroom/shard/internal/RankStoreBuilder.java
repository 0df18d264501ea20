package dev.headroom.shard.internal;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.ShardedStore;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns the user's settings, and defaults for the rest, into an open sharded store. */
public final class RankStoreBuilder implements ShardedStore.Builder {
  /** A message pins up to four times its size: what is read, packed, received and written. */
  private static final int MESSAGES_PER_HOST_BUDGET = 8;

  /** Links reach their full rate long before. */
  private static final long LARGEST_MESSAGE_BYTES = 1 << 30;

  /** A pass leases a model twice, so a 16th of the model is gathered ahead. */
  private static final int WINDOWS_PER_PASS = 32;

  /** Many milliseconds of any link, and the next lease is gathered ahead whatever its size. */
  private static final long LARGEST_DEFAULT_WINDOW_BYTES = 256 << 20;

  /** The local store keeps this much of even the smallest host budget. */
  private static final long LEAST_STAGING_BYTES = 44 << 10;

  private final Headroom headroom;
  private final Communicator ranks;
  private @Nullable ByteSize prefetch;
  private long bucketBytes = 1 << 20;
  private long messageBytes = LARGEST_MESSAGE_BYTES;

  public RankStoreBuilder(Headroom headroom, Communicator ranks) {
    this.headroom = Objects.requireNonNull(headroom, "headroom");
    this.ranks = Objects.requireNonNull(ranks, "ranks");
  }

  @Override
  public ShardedStore.Builder prefetch(ByteSize size) {
    prefetch = Objects.requireNonNull(size, "size");
    return this;
  }

  @Override
  public ShardedStore.Builder bucket(ByteSize size) {
    bucketBytes = size.bytes();
    return this;
  }

  @Override
  public ShardedStore.Builder largestMessage(ByteSize size) {
    if (size.bytes() == 0) {
      throw new IllegalArgumentException("A message cannot be limited to 0 bytes");
    }
    messageBytes = Math.min(size.bytes(), LARGEST_MESSAGE_BYTES);
    return this;
  }

  @Override
  public ShardedStore open() {
    long budget = headroom.store().statistics().host().budgetBytes();
    long share =
        Math.min(
            budget / MESSAGES_PER_HOST_BUDGET,
            (budget - LEAST_STAGING_BYTES) / (MESSAGES_PER_HOST_BUDGET - 2));
    // A power of two keeps messages on the borders of pages and of codecs' blocks.
    long message = Math.min(messageBytes, Long.highestOneBit(share));
    return new RankStore(
        headroom,
        ranks,
        new Limits(
            prefetch != null ? prefetch.bytes() : Math.min(share, LARGEST_DEFAULT_WINDOW_BYTES),
            prefetch != null ? 1 : WINDOWS_PER_PASS,
            Math.min(bucketBytes, message),
            message));
  }
}
