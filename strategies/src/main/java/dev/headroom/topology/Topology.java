package dev.headroom.topology;

import dev.headroom.api.Device;
import dev.headroom.api.LinkKind;
import dev.headroom.api.Transfer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.function.BiFunction;

/** The links between some devices, in each direction. Devices are numbered from 0. Immutable. */
public final class Topology {
  private final int size;

  /** Row by row, without the diagonal. */
  private final List<PeerLink> links = new ArrayList<>();

  private Topology(int size) {
    this.size = size;
  }

  /** Asks the drivers about open devices, and measures nothing. */
  public static Topology of(List<? extends Device> devices) {
    return of(
        devices.size(),
        (from, to) -> {
          Transfer transfer = devices.get(to).transfer();
          Device peer = devices.get(from);
          return transfer.canReach(peer)
              ? PeerLink.of(true, transfer.linkTo(peer))
              : PeerLink.of(false, LinkKind.UNKNOWN);
        });
  }

  /**
   * Describes so many devices, by calling a function once with each source and target.
   *
   * @throws IllegalArgumentException if the size is less than 1
   */
  public static Topology of(int size, BiFunction<Integer, Integer, PeerLink> linkFromTo) {
    if (size < 1) {
      throw new IllegalArgumentException("A topology has at least one device, not " + size);
    }
    Topology topology = new Topology(size);
    for (int from = 0; from < size; from++) {
      for (int to = 0; to < size; to++) {
        if (from != to) {
          topology.links.add(Objects.requireNonNull(linkFromTo.apply(from, to)));
        }
      }
    }
    return topology;
  }

  /** How many devices it has. */
  public int size() {
    return size;
  }

  /**
   * The link from one device to another.
   *
   * @throws IllegalArgumentException if they are the same
   * @throws IndexOutOfBoundsException if either does not exist
   */
  public PeerLink link(int from, int to) {
    if (Objects.checkIndex(from, size) == Objects.checkIndex(to, size)) {
      throw new IllegalArgumentException("Device %d has no link to itself".formatted(from));
    }
    return links.get(from * (size - 1) + (to > from ? to - 1 : to));
  }

  /** A line for each link. */
  @Override
  public String toString() {
    StringJoiner lines = new StringJoiner("\n").setEmptyValue("one device");
    for (int from = 0; from < size; from++) {
      for (int to = 0; to < size; to++) {
        if (from != to) {
          lines.add("%d to %d: %s".formatted(from, to, link(from, to)));
        }
      }
    }
    return lines.toString();
  }
}
