package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Tensor;
import dev.headroom.store.internal.PeerSupport;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Topology;
import dev.headroom.topology.internal.Channels;
import dev.headroom.topology.internal.Endpoint;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Runtimes side by side, and the channels between them. */
final class OpenGroup implements DeviceGroup {
  private final List<OpenRuntime> runtimes;
  private final boolean ownsRuntimes;
  private final Channels channels;
  private final Copier copier;

  OpenGroup(List<? extends Headroom> members, boolean ownsRuntimes) {
    runtimes = members.stream().map(OpenGroup::opened).toList();
    this.ownsRuntimes = ownsRuntimes;
    if (runtimes.isEmpty()) {
      throw new IllegalArgumentException("A group needs at least one runtime");
    }
    if (runtimes.stream().map(Headroom::device).distinct().count() < runtimes.size()) {
      throw new IllegalArgumentException(
          "Two runtimes of the group share an open device; open it once for each");
    }
    channels = new Channels(runtimes.stream().map(OpenGroup::endpointOf).toList());
    copier = new GroupCopier(runtimes, channels, CopyOptions.defaults());
  }

  private static Endpoint endpointOf(OpenRuntime runtime) {
    return new Endpoint(runtime.device(), runtime.timelines(), new PeerSupport(runtime.store()));
  }

  static OpenRuntime opened(Headroom runtime) {
    if (runtime instanceof OpenRuntime open) {
      return open;
    }
    throw new IllegalArgumentException(
        "A group takes runtimes from Headroom.builder(), not a " + runtime.getClass().getName());
  }

  @Override
  public int size() {
    return runtimes.size();
  }

  @Override
  public OpenRuntime runtime(int device) {
    return runtimes.get(device);
  }

  @Override
  public List<Headroom> runtimes() {
    return List.copyOf(runtimes);
  }

  @Override
  public PeerCopy copy(
      Buffer source,
      long sourceOffset,
      DeviceStream sourceStream,
      Buffer target,
      long targetOffset,
      DeviceStream targetStream,
      long byteSize) {
    return copier.copy(
        source, sourceOffset, sourceStream, target, targetOffset, targetStream, byteSize);
  }

  @Override
  public PeerCopy copy(Tensor source, Tensor target) {
    return copier.copy(source, target);
  }

  @Override
  public Copier with(CopyOptions options) {
    return copier.with(options);
  }

  @Override
  public Topology topology() {
    return Topology.of(runtimes.stream().map(Headroom::device).toList());
  }

  @Override
  public Topology measureTopology() {
    return copier.measureTopology();
  }

  @Override
  public List<Integer> devicesReaching(Buffer buffer) {
    return IntStream.range(0, size())
        .filter(device -> buffer.isReachableFrom(runtime(device).device()))
        .boxed()
        .toList();
  }

  @Override
  public GroupStatistics statistics() {
    return new GroupFigures(runtimes(), channels);
  }

  @Override
  public void synchronize(int device) {
    runtime(device).timelines().synchronize();
    channels
        .all()
        .forEach(
            (pair, channel) -> {
              if (pair.from() == device || pair.to() == device) {
                channel.awaitCounted();
              }
            });
  }

  @Override
  public void synchronize() {
    IntStream.range(0, size()).forEach(this::synchronize);
  }

  @Override
  public void close() {
    List<AutoCloseable> steps = new ArrayList<>(channels.stop());
    if (ownsRuntimes) {
      steps.addAll(runtimes);
    }
    OwnedMemory.closeAll(steps);
  }
}
