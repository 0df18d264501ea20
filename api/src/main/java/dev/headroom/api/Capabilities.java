package dev.headroom.api;

import java.util.OptionalInt;

/** The fixed traits of an {@link Allocator}. The defaults promise nothing. Immutable. */
public final class Capabilities {
  private final boolean subAllocation;
  private final boolean hostAddressable;
  private final long alignment;
  private final long largestBufferBytes;
  private final OptionalInt numaNode;

  private Capabilities(Builder builder) {
    subAllocation = builder.subAllocation;
    hostAddressable = builder.hostAddressable;
    alignment = builder.alignment;
    largestBufferBytes = builder.largestBufferBytes;
    numaNode = builder.numaNode;
  }

  /** Starts from the defaults. */
  public static Builder builder() {
    return new Builder();
  }

  /** Whether {@link DeviceMemory#slice} works. */
  public boolean subAllocation() {
    return subAllocation;
  }

  /** Whether device memory is the host's own, so that {@link DeviceMemory#hostSegment} works. */
  public boolean hostAddressable() {
    return hostAddressable;
  }

  /** The power of two to which allocations are aligned, and slices must be. */
  public long alignment() {
    return alignment;
  }

  /** The largest single allocation, device or pinned; {@link Long#MAX_VALUE} if unlimited. */
  public long largestBufferBytes() {
    return largestBufferBytes;
  }

  /** The NUMA node nearest to the device, if known. */
  public OptionalInt numaNode() {
    return numaNode;
  }

  @Override
  public String toString() {
    return "Capabilities[subAllocation=%b, hostAddressable=%b, alignment=%d, largestBufferBytes=%d, numaNode=%s]"
        .formatted(subAllocation, hostAddressable, alignment, largestBufferBytes, numaNode);
  }

  /** Collects capabilities, on one thread. */
  public static final class Builder {
    private boolean subAllocation;
    private boolean hostAddressable;
    private long alignment = 1;
    private long largestBufferBytes = Long.MAX_VALUE;
    private OptionalInt numaNode = OptionalInt.empty();

    private Builder() {}

    /** Sets {@link Capabilities#subAllocation()}. */
    public Builder subAllocation(boolean supported) {
      subAllocation = supported;
      return this;
    }

    /** Sets {@link Capabilities#hostAddressable()}. */
    public Builder hostAddressable(boolean supported) {
      hostAddressable = supported;
      return this;
    }

    /** Sets {@link Capabilities#alignment()}. */
    public Builder alignment(long bytes) {
      if (bytes <= 0 || Long.bitCount(bytes) != 1) {
        throw new IllegalArgumentException("An alignment is a power of two, not " + bytes);
      }
      alignment = bytes;
      return this;
    }

    /** Sets {@link Capabilities#largestBufferBytes()}. */
    public Builder largestBufferBytes(long bytes) {
      if (bytes <= 0) {
        throw new IllegalArgumentException("The largest buffer must be positive, not " + bytes);
      }
      largestBufferBytes = bytes;
      return this;
    }

    /** Sets {@link Capabilities#numaNode()}. */
    public Builder numaNode(int node) {
      if (node < 0) {
        throw new IllegalArgumentException("A NUMA node is not negative: " + node);
      }
      numaNode = OptionalInt.of(node);
      return this;
    }

    /** Returns the capabilities collected so far. */
    public Capabilities build() {
      return new Capabilities(this);
    }
  }
}
