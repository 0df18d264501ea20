package dev.headroom.topology;

import dev.headroom.api.LinkKind;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** What is known of the way from one device to another. Immutable. */
public final class PeerLink {
  private final boolean peerAccess;
  private final LinkKind kind;
  private final OptionalDouble bytesPerSecond;
  private final @Nullable Duration latency;

  private PeerLink(
      boolean peerAccess,
      LinkKind kind,
      OptionalDouble bytesPerSecond,
      @Nullable Duration latency) {
    this.peerAccess = peerAccess;
    this.kind = Objects.requireNonNull(kind);
    this.bytesPerSecond = bytesPerSecond;
    this.latency = latency;
  }

  /** A link that has not been measured. */
  public static PeerLink of(boolean peerAccess, LinkKind kind) {
    return new PeerLink(peerAccess, kind, OptionalDouble.empty(), null);
  }

  /**
   * The same link, with its speed.
   *
   * @throws IllegalArgumentException unless the bandwidth is positive and the latency not negative
   */
  public PeerLink measuredAt(double bytesPerSecond, Duration latency) {
    if (!Double.isFinite(bytesPerSecond) || bytesPerSecond < 1 || latency.isNegative()) {
      throw new IllegalArgumentException(
          "A link carries at least a byte a second and has no negative latency, not %s and %s"
              .formatted(bytesPerSecond, latency));
    }
    return new PeerLink(peerAccess, kind, OptionalDouble.of(bytesPerSecond), latency);
  }

  /** Whether the backend copies directly over it. */
  public boolean hasPeerAccess() {
    return peerAccess;
  }

  /** What carries direct copies, as far as the driver tells. */
  public LinkKind kind() {
    return kind;
  }

  /** The rate of a large copy; empty unless measured. */
  public OptionalDouble bytesPerSecond() {
    return bytesPerSecond;
  }

  /** The time of the smallest copy; empty unless measured. */
  public Optional<Duration> latency() {
    return Optional.ofNullable(latency);
  }

  @Override
  public String toString() {
    return "PeerLink[peerAccess=%b, kind=%s, bytesPerSecond=%s, latency=%s]"
        .formatted(peerAccess, kind, bytesPerSecond, latency());
  }
}
