package dev.headroom.topology.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.topology.PeerTraffic;
import dev.headroom.topology.Route;
import java.time.Duration;
import java.util.OptionalDouble;

/** Counters of copies, which add up. */
public record Traffic(
    long transfers, long stagedTransfers, long bytes, long encodedBytes, Duration time)
    implements PeerTraffic {
  public static final Traffic NONE = new Traffic(0, 0, 0, 0, Duration.ZERO);

  static Traffic of(Job job, long encodedBytes, long nanos) {
    long count = job.completesCopy() ? 1 : 0;
    long staged = job.way().route() == Route.STAGED ? count : 0;
    return new Traffic(count, staged, job.byteSize(), encodedBytes, Duration.ofNanos(nanos));
  }

  public Traffic plus(Traffic other) {
    return new Traffic(
        transfers + other.transfers,
        stagedTransfers + other.stagedTransfers,
        bytes + other.bytes,
        encodedBytes + other.encodedBytes,
        time.plus(other.time));
  }

  @Override
  public String toString() {
    OptionalDouble rate = meanBytesPerSecond();
    return "%d copies, %s%s"
        .formatted(
            transfers,
            new ByteSize(bytes),
            rate.isEmpty() ? "" : " at %s/s".formatted(new ByteSize((long) rate.getAsDouble())));
  }
}
