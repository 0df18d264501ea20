package dev.headroom.cli.link;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/**
 * How fast a tensor is evicted and leased again, beside the binding's own pinned copies.
 *
 * @param roundTripRatio the store's rate out and back over the peer's: the median of interleaved
 *     pairs
 */
public record LinkRates(long byteSize, String peer, Rates store, Rates raw, double roundTripRatio) {
  private static final long BYTES = 64 << 20;
  private static final long SMALL_BYTES = 4096;
  private static final int SMALL_PAIRS = 3000;
  private static final int WARM_UP_PAIRS = 10;
  private static final int PAIRS = 61;

  /** Median bytes a second. */
  public record Rates(double fromDevice, double toDevice) {}

  private record Trip(long fromDeviceNanos, long toDeviceNanos) {
    static Trip time(Mover mover, int round) {
      mover.change((byte) round);
      long start = System.nanoTime();
      mover.fromDevice();
      long middle = System.nanoTime();
      mover.toDevice();
      return new Trip(middle - start, System.nanoTime() - middle);
    }

    double nanos() {
      return (double) fromDeviceNanos + toDeviceNanos;
    }
  }

  public static LinkRates measure(Backend backend, int deviceIndex) {
    Headroom.Builder builder =
        Headroom.builder()
            .backend(backend)
            .deviceIndex(deviceIndex)
            .deviceBudget(new ByteSize(BYTES + BYTES / 2))
            .hostBudget(new ByteSize(4 * BYTES));
    try (Headroom headroom = builder.open()) {
      compile(headroom);
      return measure(headroom);
    }
  }

  /** Gets both sides' Java compiled, as it is in a program that has moved many tensors. */
  private static void compile(Headroom headroom) {
    try (Mover store = new StoreMover(headroom, SMALL_BYTES);
        Mover raw = rawMover(headroom.device(), SMALL_BYTES)) {
      for (int round = 0; round < SMALL_PAIRS; round++) {
        Trip.time(store, round);
        Trip.time(raw, round);
      }
    }
  }

  private static LinkRates measure(Headroom headroom) {
    try (Mover store = new StoreMover(headroom, BYTES);
        Mover raw = rawMover(headroom.device(), BYTES)) {
      List<Trip> ours = new ArrayList<>();
      List<Trip> theirs = new ArrayList<>();
      for (int round = -WARM_UP_PAIRS; round < PAIRS; round++) {
        Trip our = Trip.time(store, round);
        Trip their = Trip.time(raw, round);
        if (round >= 0) {
          ours.add(our);
          theirs.add(their);
        }
      }
      double ratio = median(i -> theirs.get(i).nanos() / ours.get(i).nanos());
      return new LinkRates(BYTES, raw.name(), rates(ours), rates(theirs), ratio);
    }
  }

  /** The comparison, for people. */
  public List<String> lines() {
    return List.of(
        line("evict", store.fromDevice(), raw.fromDevice()),
        line("lease", store.toDevice(), raw.toDevice()),
        String.format(
            Locale.ROOT, "out and back: %.2f times the rate of %s", roundTripRatio, peer));
  }

  private String line(String what, double ours, double theirs) {
    return String.format(
        Locale.ROOT,
        "%s %s: %.2f GB/s; %s: %.2f GB/s",
        what,
        new ByteSize(byteSize),
        ours / 1e9,
        peer,
        theirs / 1e9);
  }

  private static Mover rawMover(Device device, long byteSize) {
    return switch (device.info().backend()) {
      case "host" -> new HostMover(byteSize);
      case "opencl" -> new JoclMover(device, byteSize);
      case "cuda" -> new JcudaMover(device, byteSize);
      default -> new TransferMover(device, byteSize);
    };
  }

  private static Rates rates(List<Trip> trips) {
    return new Rates(
        median(i -> 1e9 * BYTES / trips.get(i).fromDeviceNanos()),
        median(i -> 1e9 * BYTES / trips.get(i).toDeviceNanos()));
  }

  private static double median(IntToDoubleFunction ofPair) {
    return IntStream.range(0, PAIRS).mapToDouble(ofPair).sorted().toArray()[PAIRS / 2];
  }
}
