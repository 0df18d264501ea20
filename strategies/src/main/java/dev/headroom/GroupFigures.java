package dev.headroom;

import dev.headroom.api.ByteSize;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.store.StoreStatistics;
import dev.headroom.topology.PeerTraffic;
import dev.headroom.topology.internal.Channels;
import dev.headroom.topology.internal.Channels.Pair;
import dev.headroom.topology.internal.Traffic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;

/** A snapshot of a group. */
final class GroupFigures implements GroupStatistics {
  private final List<PoolStatistics> pools;
  private final List<StoreStatistics> stores;
  private final Map<Pair, Traffic> traffic = new HashMap<>();

  GroupFigures(List<Headroom> runtimes, Channels channels) {
    pools = runtimes.stream().map(runtime -> runtime.pool().statistics()).toList();
    stores = runtimes.stream().map(runtime -> runtime.store().statistics()).toList();
    channels.all().forEach((pair, channel) -> traffic.put(pair, channel.traffic()));
  }

  @Override
  public PoolStatistics pool(int device) {
    return pools.get(device);
  }

  @Override
  public StoreStatistics store(int device) {
    return stores.get(device);
  }

  @Override
  public PeerTraffic peerIn(int device) {
    check(device);
    return sum(pair -> pair.to() == device);
  }

  @Override
  public PeerTraffic peerOut(int device) {
    check(device);
    return sum(pair -> pair.from() == device);
  }

  @Override
  public PeerTraffic peer(int from, int to) {
    return traffic.getOrDefault(new Pair(check(from), check(to)), Traffic.NONE);
  }

  @Override
  public PeerTraffic peer() {
    return sum(_ -> true);
  }

  private int check(int device) {
    return Objects.checkIndex(device, pools.size());
  }

  private Traffic sum(Predicate<Pair> wanted) {
    return traffic.entrySet().stream()
        .filter(entry -> wanted.test(entry.getKey()))
        .map(Map.Entry::getValue)
        .reduce(Traffic.NONE, Traffic::plus);
  }

  @Override
  public long budgetBytes() {
    return pools.stream().mapToLong(PoolStatistics::budgetBytes).sum();
  }

  @Override
  public long reservedBytes() {
    return pools.stream().mapToLong(PoolStatistics::reservedBytes).sum();
  }

  @Override
  public long liveBytes() {
    return pools.stream().mapToLong(PoolStatistics::liveBytes).sum();
  }

  @Override
  public long hostBytes() {
    return stores.stream().mapToLong(store -> store.host().reservedBytes()).sum();
  }

  @Override
  public long diskBytes() {
    return stores.stream().mapToLong(store -> store.disk().reservedBytes()).sum();
  }

  @Override
  public long tensorBytes() {
    return stores.stream().mapToLong(StoreStatistics::tensorBytes).sum();
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder();
    for (int device = 0; device < pools.size(); device++) {
      PoolStatistics pool = pool(device);
      text.append(
          "device %d: %s; in: %s; out: %s\n"
              .formatted(
                  device,
                  memory(pool.liveBytes(), pool.reservedBytes(), pool.budgetBytes()),
                  peerIn(device),
                  peerOut(device)));
    }
    return text
        + "all: %s; host %s, disk %s; between devices: %s"
            .formatted(
                memory(liveBytes(), reservedBytes(), budgetBytes()),
                new ByteSize(hostBytes()),
                new ByteSize(diskBytes()),
                peer());
  }

  private static String memory(long live, long reserved, long budget) {
    return "%s live, %s reserved of %s"
        .formatted(new ByteSize(live), new ByteSize(reserved), new ByteSize(budget));
  }
}
