package dev.headroom.store.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.DiscardedException;
import dev.headroom.store.HostLease;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Source;
import dev.headroom.store.forecast.LruPolicy;
import dev.headroom.store.forecast.SchedulePolicy;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Random programs of blocks and ranges against a plain array, with each thread in columns of its
 * own.
 */
@Timeout(60)
@Tag("long")
class BlockModelTest {
  private static final int FIRST_SEED = Integer.getInteger("headroom.seed", 0);
  private static final int PROGRAMS = Integer.getInteger("headroom.programs", 48);
  private static final int STEPS = 120;

  static IntStream seeds() {
    return IntStream.range(FIRST_SEED, FIRST_SEED + PROGRAMS);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void everyReadSeesTheLastWrite(int seed) {
    SplittableRandom random = new SplittableRandom(seed);
    long[][] shapes = {{24, 40, 200}, {300, 600}, {6, 7, 30, 130}};
    Grid grid = new Grid(seed, shapes[random.nextInt(shapes.length)]);
    int threads = 1 + random.nextInt(3);
    try (Rig rig =
        new Rig(
            options -> {
              options.device = random.nextBoolean() ? 208 * Rig.KIB : 2 * Rig.MIB;
              options.host = new long[] {128, 320, 8192}[random.nextInt(3)] * Rig.KIB;
              // Rows between discarded ones are pages of their own, each padded on disk.
              options.disk = 128 * Rig.MIB;
              options.codec = random.nextInt(4) == 0 ? new RunLengthCodec() : null;
              options.eviction = random.nextBoolean() ? new SchedulePolicy() : new LruPolicy();
            })) {
      Platter file = new Platter(grid.bytes());
      Tensor tensor =
          switch (seed % 4) {
            case 0 -> grid.zerosIn(rig);
            case 1 -> grid.copiedInto(rig);
            case 2 -> grid.backedIn(rig);
            default -> grid.writableIn(rig, file);
          };
      IntStream.range(0, threads)
          .mapToObj(
              part -> new Actor(rig, grid, tensor, random.split(), part, threads, seed % 4 == 3))
          .map(actor -> Rig.onOtherThread(actor::run))
          .toList()
          .forEach(CompletableFuture::join);

      rig.checkBooks();
      assertThat(Arrays.mismatch(rig.copiedOut(tensor), grid.bytes())).isEqualTo(-1);
      assertThat(Arrays.mismatch(rig.seenByKernel(tensor), grid.bytes())).isEqualTo(-1);
      tensor.close();
      if (seed % 4 == 3) {
        assertThat(Arrays.mismatch(file.durable, grid.bytes())).isEqualTo(-1);
      }
    }
  }

  private static final class Actor {
    private final Rig rig;
    private final Grid grid;
    private final Tensor tensor;
    private final SplittableRandom random;
    private final long firstColumn;
    private final long columns;
    private final boolean flushes;
    private final DeviceStream stream;
    private final List<Part> earlier = new ArrayList<>();
    private final List<CompletableFuture<Integer>> mismatches = new ArrayList<>();

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Part(Tensor view, int[] places) {}

    Actor(
        Rig rig,
        Grid grid,
        Tensor tensor,
        SplittableRandom random,
        int part,
        int parts,
        boolean flushes) {
      this.rig = rig;
      this.grid = grid;
      this.tensor = tensor;
      this.random = random;
      this.flushes = flushes;
      columns = grid.sizes()[grid.sizes().length - 1] / parts;
      firstColumn = part * columns;
      stream = rig.device.newStream();
    }

    private Part pick() {
      if (!earlier.isEmpty() && random.nextInt(3) == 0) {
        return earlier.get(random.nextInt(earlier.size()));
      }
      long[] origin = new long[grid.sizes().length];
      long[] extent = new long[origin.length];
      int last = origin.length - 1;
      for (int axis = 0; axis <= last; axis++) {
        long size = axis == last ? columns : grid.sizes()[axis];
        boolean isAll = axis > 0 && random.nextInt(3) == 0;
        extent[axis] = isAll ? size : 1 + random.nextLong(axis == 0 ? size / 3 : size);
        origin[axis] = (axis == last ? firstColumn : 0) + random.nextLong(size - extent[axis] + 1);
      }
      Part part = new Part(tensor.block(origin, extent), grid.places(origin, extent));
      if (random.nextInt(5) == 0) {
        int from = random.nextInt(part.places.length);
        int to = random.nextInt(from, part.places.length) + 1;
        part =
            new Part(part.view.range(from, to - from), Arrays.copyOfRange(part.places, from, to));
      }
      earlier.add(part);
      return part;
    }

    boolean run() {
      for (int step = 0; step < STEPS; step++) {
        step(pick());
      }
      stream.close();
      assertThat(mismatches).allSatisfy(mismatch -> assertThat(mismatch).isCompletedWithValue(-1));
      return true;
    }

    private void step(Part part) {
      Tensor view = part.view;
      byte[] before = grid.get(part.places);
      switch (random.nextInt(16)) {
        case 0, 1, 2 -> launch(rig.store.lease(stream).read(view), view, before, null);
        case 3, 4 -> launch(rig.store.lease(stream).update(view), view, before, scramble(part));
        case 5, 6 -> launch(rig.store.lease(stream).write(view), view, null, scramble(part));
        case 7 -> rig.store.lease(stream).write(view).acquire().close();
        case 8 -> rig.store.copyIn(Source.of(scramble(part)), view).join();
        case 9 -> assertThat(Arrays.mismatch(rig.copiedOut(view), before)).isEqualTo(-1);
        case 10 -> {
          try (HostLease lease = rig.store.leaseOnHost().update(view).acquire()) {
            assertThat(lease.segment(view).mismatch(MemorySegment.ofArray(before))).isEqualTo(-1);
            lease.segment(view).copyFrom(MemorySegment.ofArray(scramble(part)));
          }
        }
        case 11 -> rig.store.prefetch(List.of(random.nextBoolean() ? view : tensor.rows(0, 2)));
        case 12 -> rig.store.evict(random.nextBoolean() ? view : tensor);
        case 13 -> rig.store.spill(random.nextBoolean() ? view : tensor).join();
        case 14 -> {
          rig.store.discard(view);
          assertThat(rig.store.isDiscarded(view)).isTrue();
          assertThatThrownBy(() -> rig.touch(view)).isInstanceOf(DiscardedException.class);
          int half = part.places.length / 2;
          byte[] after = scramble(part);
          rig.store.copyIn(Source.of(Arrays.copyOf(after, half)), view, 0).join();
          Tensor rest = view.range(half, after.length - half);
          launch(
              rig.store.lease(stream).write(rest),
              rest,
              null,
              Arrays.copyOfRange(after, half, after.length));
        }
        default -> {
          if (flushes) {
            rig.store.flush(tensor).join();
          } else {
            rig.store.writeBack(List.of(view));
          }
        }
      }
    }

    private byte[] scramble(Part part) {
      return grid.scramble(part.places, random.nextLong());
    }

    private void launch(LeaseRequest<Lease> request, Tensor view, byte[] expected, byte[] written) {
      CompletableFuture<Integer> mismatch = new CompletableFuture<>();
      mismatches.add(mismatch);
      try (Lease lease = request.acquire()) {
        MemorySegment memory = Host.segment(lease, view);
        Host.launch(
            stream,
            () -> {
              mismatch.complete(
                  expected == null ? -1 : (int) memory.mismatch(MemorySegment.ofArray(expected)));
              if (written != null) {
                memory.copyFrom(MemorySegment.ofArray(written));
              }
            });
      }
    }
  }
}
