package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.codec.Codec;
import dev.headroom.store.TensorOptions;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Synchronization;
import dev.headroom.topology.Topology;
import dev.headroom.topology.internal.Channel;
import dev.headroom.topology.internal.Channels;
import dev.headroom.topology.internal.Flight;
import dev.headroom.topology.internal.Job;
import dev.headroom.topology.internal.Recoding;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Checks a copy's arguments, finds its channel, and orders the caller's streams around it. */
final class GroupCopier implements Copier {
  private final List<OpenRuntime> runtimes;
  private final Channels channels;
  private final CopyOptions options;

  /** By source device. Looked up once, since that searches the class path. */
  private final List<@Nullable Codec> codecs = new ArrayList<>();

  GroupCopier(List<OpenRuntime> runtimes, Channels channels, CopyOptions options) {
    this.runtimes = runtimes;
    this.channels = channels;
    this.options = options;
    for (OpenRuntime runtime : runtimes) {
      codecs.add(
          options
              .codec()
              .map(TensorOptions.defaults().withReadOnly(true)::withCodec)
              .map(runtime.store().settings()::codecFor)
              .orElse(null));
    }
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
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
    Objects.checkFromIndexSize(sourceOffset, byteSize, source.byteSize());
    Objects.checkFromIndexSize(targetOffset, byteSize, target.byteSize());
    int from = holderOf(source, sourceStream, "source");
    Channel channel = channels.between(from, holderOf(target, targetStream, "target"));
    ElementType type = options.bufferType();
    Job.Way way = wayFor(channel, from, type);
    if (codecs.get(from) != null && byteSize % type.blockBytes() != 0) {
      throw new IllegalArgumentException(
          "A codec takes whole elements, which %d bytes of %s are not".formatted(byteSize, type));
    }
    Job job =
        new Job(
            way,
            source.memory(channel.sourceStream()),
            sourceOffset,
            target.memory(channel.targetStream()),
            targetOffset,
            byteSize,
            true);
    channel.follow(sourceStream, targetStream);
    if (byteSize == 0) {
      return Flight.finished(way.route(), target.device());
    }
    PeerCopy copy = channel.start(job);
    copy.orderBefore(targetStream);
    if (options.synchronization() == Synchronization.STREAM_EVENTS) {
      copy.orderBefore(sourceStream);
    }
    return finish(copy);
  }

  @Override
  public PeerCopy copy(Tensor source, Tensor target) {
    int from = holderOf(source);
    int to = holderOf(target);
    if (!source.elementType().equals(target.elementType())
        || source.byteSize() != target.byteSize()) {
      throw new IllegalArgumentException(
          "Cannot copy tensor '%s', %s %s, to '%s', %s %s; their types and sizes must be equal"
              .formatted(
                  source.name(),
                  source.elementType(),
                  source.shape(),
                  target.name(),
                  target.elementType(),
                  target.shape()));
    }
    Channel channel = channels.between(from, to);
    Job.Way way = wayFor(channel, from, source.elementType());
    return finish(
        new TensorCopy(channel, way, runtimes.get(from), runtimes.get(to), from < to)
            .start(source, target));
  }

  private Job.Way wayFor(Channel channel, int from, ElementType type) {
    Codec codec = codecs.get(from);
    return channel.wayFor(options, codec == null ? null : new Recoding(codec, type));
  }

  private PeerCopy finish(PeerCopy copy) {
    if (options.synchronization() == Synchronization.AUTOMATIC) {
      copy.await();
    }
    return copy;
  }

  private int holderOf(Buffer buffer, DeviceStream stream, String side) {
    Device device = buffer.device();
    if (!device.equals(stream.device())) {
      throw new IllegalArgumentException(
          "The %s stream is of another device than the %s buffer".formatted(side, side));
    }
    int holder = find(runtime -> runtime.device().equals(device));
    if (holder < 0) {
      throw new IllegalArgumentException(
          "The %s buffer is on no device of the group".formatted(side));
    }
    return holder;
  }

  private int holderOf(Tensor tensor) {
    int holder = find(runtime -> runtime.store().contains(tensor));
    if (holder < 0) {
      throw new IllegalArgumentException(
          "Tensor '%s' is closed, or on no device of the group".formatted(tensor.name()));
    }
    return holder;
  }

  private int find(Predicate<OpenRuntime> wanted) {
    for (int device = 0; device < runtimes.size(); device++) {
      if (wanted.test(runtimes.get(device))) {
        return device;
      }
    }
    return -1;
  }

  @Override
  public Copier with(CopyOptions other) {
    return new GroupCopier(runtimes, channels, other);
  }

  @Override
  public Topology measureTopology() {
    // A group of its own, whose counters nobody reads.
    try (DeviceGroup apart = DeviceGroup.of(runtimes)) {
      return new LinkProbe(apart, options).measure();
    }
  }
}
