package dev.headroom.topology.internal;

import dev.headroom.api.DeviceMemory;
import dev.headroom.topology.Route;
import org.jspecify.annotations.Nullable;

/**
 * A range to copy, which is not empty and lies within both memories.
 *
 * @param completesCopy false for every tile of a tensor but the last
 */
public record Job(
    Way way,
    DeviceMemory source,
    long sourceOffset,
    DeviceMemory target,
    long targetOffset,
    long byteSize,
    boolean completesCopy) {
  /** How a copy travels. */
  public record Way(Route route, long largestChunkBytes, @Nullable Recoding recoding) {}
}
