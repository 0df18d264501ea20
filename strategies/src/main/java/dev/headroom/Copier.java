package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Tensor;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Topology;

/**
 * Copies between the devices of a {@link DeviceGroup}, with one set of options. Any thread may use
 * it until the group is closed.
 *
 * <p>A call returns without waiting for the devices, unless the host must pass the pieces on: for a
 * codec, or between devices that cannot wait for each other's events. The copy has then finished
 * when the call returns. Either side may be closed as soon as the call has returned.
 *
 * <p>A failure leaves the source as it was, and the target's range undefined. Memory from outside
 * the group, and ranges that overlap, throw {@link IllegalArgumentException}. A host budget with no
 * room for staging throws {@link dev.headroom.api.OutOfBudgetException}.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Copier {
  /**
   * Copies a range of a buffer, after the work that both streams hold now.
   *
   * @param sourceStream of the source's device
   * @param targetStream of the target's device; its later work sees the result
   * @throws IndexOutOfBoundsException if a range is not within its buffer
   */
  PeerCopy copy(
      Buffer source,
      long sourceOffset,
      DeviceStream sourceStream,
      Buffer target,
      long targetOffset,
      DeviceStream targetStream,
      long byteSize);

  /** The same, for a whole buffer and another of its size. */
  default PeerCopy copy(
      Buffer source, DeviceStream sourceStream, Buffer target, DeviceStream targetStream) {
    if (source.byteSize() != target.byteSize()) {
      throw new IllegalArgumentException(
          "The source has %d bytes and the target %d; give offsets and a size to copy a part"
              .formatted(source.byteSize(), target.byteSize()));
    }
    return copy(source, 0, sourceStream, target, 0, targetStream, source.byteSize());
  }

  /**
   * Copies a tensor or view to another of the same type and size. It takes a {@code read} and a
   * {@code write} lease, so it waits and throws as those do, and later leases see its result. A
   * large tensor goes tile by tile, so it need not fit in either budget.
   */
  PeerCopy copy(Tensor source, Tensor target);

  /**
   * Returns a copier for the same devices, with other options.
   *
   * @throws IllegalArgumentException if the codec is unknown to any runtime of the group
   */
  Copier with(CopyOptions options);

  /**
   * Times this copier's copies for each pair of devices, in each direction, one after another. That
   * takes up to 64 MiB of two device budgets at a time, and stays out of the peer statistics.
   */
  Topology measureTopology();
}
