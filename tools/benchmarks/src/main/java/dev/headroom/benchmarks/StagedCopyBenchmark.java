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
import dev.headroom.codec.Codec;
import dev.headroom.topology.CopyOptions;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;

/** A staged copy over simulated links, against one bare download and one bare upload of it. */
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

  static void run(Report report) {
    report.heading(
        "staged copy of %s over simulated links, against its slower leg (goal: at most 1.15)"
            .formatted(new ByteSize(BYTES)));
    measure(report, "500MB", "500MB");
    measure(report, "1GB", "500MB");
    measure(report, "500MB", "1GB");
  }

  private static void measure(Report report, String downRate, String upRate) {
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
          Interleaved.run(
              2,
              7,
              List.of(
                  Interleaved.timed(download),
                  Interleaved.timed(upload),
                  Interleaved.timed(() -> byEvents.copy(source, out, target, in).await()),
                  Interleaved.timed(() -> relayed.copy(source, out, target, in).await())));
      int slower = times.seconds(0) > times.seconds(1) ? 0 : 1;
      report.line(
          "%s/s down, %s/s up: slower leg %.0f ms; ratio %.2f ordered by events, %.2f relayed by the caller",
          downRate,
          upRate,
          1e3 * times.seconds(slower),
          times.ratio(2, slower),
          times.ratio(3, slower));
    }
  }

  private static Headroom open(String linkRate) {
    return Headroom.builder()
        .backend(Host.backend().withOptions(Map.of("link-rate", linkRate)))
        .addCodec(new Untouched())
        .open();
  }
}
