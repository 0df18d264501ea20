package dev.headroom.benchmarks;

import dev.headroom.Copier;
import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.PinnedMemory;
import dev.headroom.backend.host.Host;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.codec.Codec;
import dev.headroom.topology.CopyOptions;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;

/**
 * A staged copy over simulated links, against one bare download and one bare upload of it.
 *
 * <p>The copy is of 64 MiB, between links of 500 MB/s or 1 GB/s.
 */
final class StagedCopyBenchmark {
  private static final long BYTES = 64 << 20;

  /** Leaves every piece as it is. Any codec makes the caller relay, as two backends do. */
  private static final class Untouched implements Codec {
    @Override
    public String name() {
      return "untouched";
    }

    @Override
    public boolean isLossless() {
      return true;
    }

    @Override
    public boolean supports(ElementType type) {
      return true;
    }

    @Override
    public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
      return -1;
    }

    @Override
    public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
      throw new IllegalStateException("Nothing was encoded");
    }
  }

  private StagedCopyBenchmark() {}

  static void run(Trial trial) {
    trial.simulated(
        "both links, by pacing the host backend's copies of %s".formatted(new ByteSize(BYTES)));
    measure(trial, "500MB", "500MB");
    measure(trial, "1GB", "500MB");
    measure(trial, "500MB", "1GB");
  }

  private static void measure(Trial trial, String downRate, String upRate) {
    try (Headroom from = open(downRate);
        Headroom to = open(upRate);
        DeviceGroup group = DeviceGroup.of(List.of(from, to));
        PinnedMemory pinned = from.device().allocator().allocatePinned(BYTES)) {
      DeviceStream out = from.device().newStream();
      DeviceStream in = to.device().newStream();
      Buffer source = from.newScope("source").zeroedBuffer(BYTES, out);
      Buffer target = to.newScope("target").zeroedBuffer(BYTES, in);
      CopyOptions staged = CopyOptions.defaults().withPeerAccess(false);
      Copier byEvents = group.with(staged);
      Copier relayed = group.with(staged.withCodec("untouched"));
      Runnable download =
          () -> {
            from.device().transfer().download(out, source.memory(out), 0, pinned.segment());
            out.synchronize();
          };
      Runnable upload =
          () -> {
            to.device().transfer().upload(in, pinned.segment(), target.memory(in), 0);
            in.synchronize();
          };
      Interleaved times =
          trial.interleave(
              2,
              7,
              List.of(
                  Interleaved.timed(download),
                  Interleaved.timed(upload),
                  Interleaved.timed(() -> byEvents.copy(source, out, target, in).await()),
                  Interleaved.timed(() -> relayed.copy(source, out, target, in).await())));
      int slower = times.seconds(0) > times.seconds(1) ? 0 : 1;
      for (int way = 2; way < 4; way++) {
        String name =
            "%s/s down, %s/s up, %s: over the slower leg"
                .formatted(downRate, upRate, way == 2 ? "by events" : "relayed");
        trial.add(
            Figure.ratio(name, times.ratio(way, slower))
                .atMost(1.15)
                .beside("copy", times.seconds(way), Unit.SECONDS)
                .beside("slower leg", times.seconds(slower), Unit.SECONDS));
      }
    }
  }

  private static Headroom open(String linkRate) {
    return Headroom.builder()
        .backend(Host.backend().withOptions(Map.of("link-rate", linkRate)))
        .addCodec(new Untouched())
        .open();
  }
}
