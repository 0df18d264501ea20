package dev.headroom.conformance;

import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/**
 * A write that a stream reaches late, and a read that would overtake it if nothing held it back.
 *
 * <p>Long fills stand in for a slow kernel. Time only makes a wrong backend likely to lose; a right
 * one passes however the race goes, so no outcome depends on a clock.
 */
final class Race {
  static final int BYTES = 4096;

  /** Rising, in case the machine was too busy to let a wrong read overtake. */
  private static final int[] DELAYS_IN_MILLISECONDS = {8, 24, 64};

  private static final long SCRATCH_BYTES = 16 << 20;

  /** Drivers may block a caller that has about a thousand operations pending. */
  private static final int MOST_FILLS = 800;

  /** The stream that writes. */
  final DeviceStream writer;

  /** What it writes to. */
  final DeviceMemory data;

  private final Rig rig;
  private final Delay delay;
  private final MemorySegment seen;
  private final byte value;
  private final int milliseconds;

  private Race(Rig rig, Delay delay, int round) {
    this.rig = rig;
    this.delay = delay;
    writer = rig.device.newStream();
    data = rig.memory(new byte[BYTES]);
    seen = rig.pinned(Bytes.filled(BYTES, 0xEE));
    value = (byte) (round + 1);
    milliseconds = DELAYS_IN_MILLISECONDS[round];
  }

  /** Runs a scenario a few times, with ever longer delays. */
  static void run(Rig rig, Consumer<Race> scenario) {
    Delay delay = new Delay(rig);
    for (int round = 0; round < DELAYS_IN_MILLISECONDS.length; round++) {
      Race race = new Race(rig, delay, round);
      scenario.accept(race);
      race.writer.close();
    }
  }

  /** Enqueues the delay and the write. */
  void write() {
    write(data);
  }

  /** The same, through a view of the data. */
  void write(DeviceMemory view) {
    delay.enqueue(writer, milliseconds);
    rig.transfer.fill(writer, view, 0, BYTES, value);
  }

  /** Holds a reader behind a further delay, so that it sets off just as the write's begins. */
  void stall(DeviceStream reader) {
    delay.enqueue(writer, milliseconds);
    reader.waitFor(rig.recorded(writer));
  }

  /** Enqueues the read. */
  void read(DeviceStream reader) {
    rig.transfer.download(reader, data, 0, seen);
  }

  /** Enqueues the write, and the read behind it. */
  void writeAndRead() {
    write();
    read(writer);
  }

  /** Reads on a stream that should by now be ordered after the write, and waits for it alone. */
  void expectOrdered(String what, DeviceStream reader) {
    read(reader);
    reader.synchronize();
    expectSeen(what);
  }

  /** Looks at what was read, without calling the backend. */
  void expectSeen(String what) {
    Bytes.expectEqual(what, written(), seen);
  }

  byte[] written() {
    return Bytes.filled(BYTES, value);
  }

  /** Fills of scratch memory, for one stream at a time. */
  static final class Delay {
    private final Rig rig;
    private final DeviceMemory scratch;
    private final long nanosPerFill;

    Delay(Rig rig) {
      this.rig = rig;
      // A GPU fills too fast for small memory to delay it.
      long wanted =
          rig.device.info().kind() == DeviceInfo.Kind.GPU ? 8 * SCRATCH_BYTES : SCRATCH_BYTES;
      long most = Math.min(rig.freeBytes() / 4, rig.allocator.capabilities().largestBufferBytes());
      scratch = rig.allocator.allocate(Math.min(wanted, most));
      long fastest = Long.MAX_VALUE;
      // In batches, or the time to wake a thread on a busy machine would pass for that of a fill.
      for (int batch : new int[] {1, 4, 12}) {
        long start = System.nanoTime();
        fill(rig.stream, batch);
        rig.stream.synchronize();
        fastest = Math.min(fastest, (System.nanoTime() - start) / batch);
      }
      nanosPerFill = Math.max(1, fastest);
    }

    void enqueue(DeviceStream stream, int milliseconds) {
      // The least is for a machine that was busy while the fills were timed.
      int least = milliseconds / 2;
      fill(stream, Math.clamp(milliseconds * 1_000_000L / nanosPerFill, least, MOST_FILLS));
    }

    private void fill(DeviceStream stream, int times) {
      for (int i = 0; i < times; i++) {
        rig.transfer.fill(stream, scratch, 0, scratch.byteSize(), (byte) 0x55);
      }
    }
  }
}
