package dev.headroom.it.simulation;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.pool.FreeRanges;
import dev.headroom.pool.Placement;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;

/** The codecs, eviction policies, sources and sinks of a program, each of which can fail. */
final class Plugins {
  static final String LOSSLESS = "periodic";
  static final String LOSSY = "coarse";
  static final int LARGEST_BYTES = 1 << 16;

  private static final int PERIOD = 64;
  private static final int VARIANTS = 1024;
  private static final byte[] NOISE = new byte[LARGEST_BYTES + VARIANTS];
  private static final byte[] PERIODIC = new byte[NOISE.length];

  static {
    new SplittableRandom(0).nextBytes(NOISE);
    for (int i = 0; i < PERIODIC.length; i++) {
      PERIODIC[i] = NOISE[i % PERIOD];
    }
  }

  /** Lets a test hold a worker at a known point. */
  volatile Runnable beforeDecode = () -> {};

  private final Machine machine;
  private final Faults faults;
  private final Codec lossless = new SimpleCodec(true);
  private final Codec lossy = new SimpleCodec(false);

  Plugins(Machine machine) {
    this.machine = machine;
    faults = machine.faults;
  }

  /** Half can be compressed, and half are one of two values, so that duplicates are common. */
  static byte[] contents(SplittableRandom random, int length) {
    int from = random.nextBoolean() ? 0 : random.nextInt(VARIANTS);
    return Arrays.copyOfRange(random.nextBoolean() ? NOISE : PERIODIC, from, from + length);
  }

  /** What the lossy codec makes of some bytes: each pair gets its first one twice. */
  static byte[] rounded(byte[] plain) {
    byte[] rounded = plain.clone();
    for (int i = 1; i < rounded.length; i += 2) {
      rounded[i] = rounded[i - 1];
    }
    return rounded;
  }

  Codec codec(String name) {
    return name.equals(LOSSY) ? lossy : lossless;
  }

  /** A failure comes after the target was written, as if half-way. */
  private final class SimpleCodec implements Codec {
    private final boolean isLossless;

    SimpleCodec(boolean isLossless) {
      this.isLossless = isLossless;
    }

    @Override
    public String name() {
      return isLossless ? LOSSLESS : LOSSY;
    }

    @Override
    public boolean isLossless() {
      return isLossless;
    }

    @Override
    public boolean supports(ElementType type) {
      return true;
    }

    @Override
    public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
      enter(plain, target, Site.ENCODE);
      long size = plain.byteSize();
      if (!isLossless) {
        byte[] bytes = plain.toArray(JAVA_BYTE);
        for (int i = 0; i < bytes.length; i += 2) {
          bytes[i / 2] = bytes[i];
        }
        MemorySegment.copy(bytes, 0, target, JAVA_BYTE, 0, (bytes.length + 1) / 2);
        return (size + 1) / 2;
      }
      if (size < 3 * PERIOD
          || plain.asSlice(PERIOD).mismatch(plain.asSlice(0, size - PERIOD)) >= 0) {
        return -1;
      }
      long kept = size / 3 / PERIOD * PERIOD;
      target.copyFrom(plain.asSlice(0, kept));
      return kept;
    }

    @Override
    public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
      beforeDecode.run();
      enter(encoded, plain, Site.DECODE);
      long size = plain.byteSize();
      for (long at = 0; isLossless && at < size; at += encoded.byteSize()) {
        MemorySegment.copy(encoded, 0, plain, at, Math.min(encoded.byteSize(), size - at));
      }
      if (!isLossless) {
        byte[] halves = encoded.toArray(JAVA_BYTE);
        byte[] bytes = new byte[(int) size];
        for (int i = 0; i < bytes.length; i++) {
          bytes[i] = halves[i / 2];
        }
        plain.copyFrom(MemorySegment.ofArray(bytes));
      }
    }

    private void enter(MemorySegment from, MemorySegment to, Site site) {
      faults.dawdle();
      faults.interruptWorker();
      machine.useHost(null, from, false, "A codec");
      machine.useHost(null, to, true, "A codec");
      to.fill(SimulatedMemory.JUNK);
      faults.failPlugin(site);
    }
  }

  Source source(SplittableRandom random, byte[] bytes, boolean mayBeConfined) {
    int kind = random.nextInt(8);
    if (kind == 0) {
      return Source.ofFile(
          new OneFileSystem(new SimulatedFile(machine, bytes), faults).path, 0, bytes.length);
    }
    return new Source() {
      @Override
      public long byteSize() {
        return bytes.length;
      }

      @Override
      public boolean isThreadConfined() {
        return mayBeConfined && kind == 1;
      }

      @Override
      public void read(long offset, MemorySegment target) throws IOException {
        faults.dawdle();
        faults.interruptWorker();
        machine.useHost(null, target, true, "A source");
        if (faults.strikes(Site.SOURCE)) {
          target.fill(SimulatedMemory.JUNK);
          throw new IOException(Faults.message(Site.SOURCE));
        }
        target.copyFrom(MemorySegment.ofArray(bytes).asSlice(offset, target.byteSize()));
      }
    };
  }

  /** A sink, and a look at what it has taken. */
  record Output(Sink sink, Supplier<MemorySegment> taken) {}

  Output output(SplittableRandom random, int length) {
    int kind = random.nextInt(8);
    if (kind == 0) {
      SimulatedFile file = new SimulatedFile(machine, new byte[length]);
      return new Output(
          Sink.ofFile(new OneFileSystem(file, faults).path, 0, length), file::contents);
    }
    MemorySegment taken = MemorySegment.ofArray(SimulatedMemory.junk(length));
    Sink sink =
        new Sink() {
          @Override
          public long byteSize() {
            return length;
          }

          @Override
          public boolean isThreadConfined() {
            return kind == 1;
          }

          @Override
          public void write(long offset, MemorySegment bytes) throws IOException {
            faults.dawdle();
            faults.interruptWorker();
            machine.useHost(null, bytes, false, "A sink");
            faults.failIo(Site.SINK);
            taken.asSlice(offset).copyFrom(bytes);
          }
        };
    return new Output(sink, () -> taken);
  }

  /** A built-in placement whose search now and then throws. */
  Placement unreliable(Placement placement) {
    return new Placement() {
      @Override
      public String name() {
        return placement.name();
      }

      @Override
      public long roundedSize(long byteSize) {
        return placement.roundedSize(byteSize);
      }

      @Override
      public int cachedBlocks(long blockBytes) {
        return placement.cachedBlocks(blockBytes);
      }

      @Override
      public boolean bindsToNumaNode() {
        return placement.bindsToNumaNode();
      }

      @Override
      public FreeRanges newFreeRanges() {
        return new UnreliableRanges(placement.newFreeRanges(), faults);
      }
    };
  }

  private record UnreliableRanges(FreeRanges honest, Faults faults) implements FreeRanges {
    @Override
    public void add(int id, long offset, long byteSize) {
      honest.add(id, offset, byteSize);
    }

    @Override
    public void remove(int id, long offset, long byteSize) {
      honest.remove(id, offset, byteSize);
    }

    @Override
    public int find(long byteSize) {
      faults.failPlugin(Site.PLACEMENT);
      return honest.find(byteSize);
    }
  }

  /** A built-in policy that now and then throws, or gives any answer. */
  EvictionPolicy unreliable(EvictionPolicy policy) {
    return new EvictionPolicy() {
      @Override
      public String name() {
        return policy.name();
      }

      @Override
      public Forecast newForecast() {
        return new Unreliable(policy.newForecast());
      }
    };
  }

  private final class Unreliable implements EvictionPolicy.Forecast {
    private final EvictionPolicy.Forecast honest;
    private List<EvictionPolicy.Use> earlier = List.of();

    Unreliable(EvictionPolicy.Forecast honest) {
      this.honest = honest;
    }

    @Override
    public void leased(Object sequence, List<EvictionPolicy.Use> uses) {
      faults.failPlugin(Site.POLICY_THROWS);
      earlier = earlier.isEmpty() || uses.size() > 1 ? uses : earlier;
      honest.leased(sequence, uses);
    }

    @Override
    public long distance(Object item) {
      faults.failPlugin(Site.POLICY_THROWS);
      return faults.strikes(Site.POLICY_LIES)
          ? (long) item.hashCode() << 32
          : honest.distance(item);
    }

    @Override
    public List<EvictionPolicy.Use> upcoming(Object sequence, int skip) {
      faults.failPlugin(Site.POLICY_THROWS);
      return faults.strikes(Site.POLICY_LIES) ? earlier : honest.upcoming(sequence, skip);
    }

    @Override
    public void declared(Object sequence, List<List<EvictionPolicy.Use>> leases) {
      faults.failPlugin(Site.POLICY_THROWS);
      honest.declared(sequence, leases);
    }

    @Override
    public int period(Object sequence) {
      faults.failPlugin(Site.POLICY_THROWS);
      return faults.strikes(Site.POLICY_LIES) ? 3 : honest.period(sequence);
    }
  }
}
