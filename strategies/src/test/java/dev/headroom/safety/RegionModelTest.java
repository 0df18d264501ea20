package dev.headroom.safety;

import static dev.headroom.safety.Library.assertFilled;
import static dev.headroom.safety.Library.at;
import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import dev.headroom.store.StoreStatistics;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Threads share regions, tensors and a small budget at random, and every byte is checked. */
@EnabledOnOs(value = OS.LINUX, disabledReason = "The host backend has virtual memory only on Linux")
class RegionModelTest {
  private static final int THREADS = 4;
  private static final int STEPS = 80;

  private record Piece(long address, int size, int value) {}

  /** Its weights change only under an exclusive lease. */
  private record Model(Region region, List<Piece> weights) {}

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("headroom.seeds", 2));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void noByteIsLostAndNoBudgetPassed(int seed) {
    long budget = (seed % 2 == 0 ? 20L : 36L) * MIB;
    try (Rig rig = new Rig(Rig.runtime(budget).diskBudget(ByteSize.ofMebibytes(512)))) {
      List<Model> models =
          Stream.generate(() -> new Model(rig.newStranger().region("model"), new ArrayList<>()))
              .limit(4)
              .toList();
      IntStream.range(0, THREADS)
          .mapToObj(
              index ->
                  CompletableFuture.runAsync(
                      () -> work(rig, models, new Random(seed * THREADS + index)),
                      job -> Thread.ofPlatform().daemon().start(job)))
          .toList()
          .forEach(Rig::await);

      models.forEach(model -> model.region.close());
      rig.store.closeAllTensors();
      rig.headroom.pool().trim(new ByteSize(0));
      StoreStatistics left = rig.store.statistics();
      assertThat(left.device().peakReservedBytes()).isLessThanOrEqualTo(budget);
      assertThat(
              List.of(
                  left.tensorBytes(),
                  left.device().reservedBytes(),
                  left.host().storedBytes(),
                  left.disk().storedBytes()))
          .containsOnly(0L);
    }
  }

  private static void work(Rig rig, List<Model> models, Random random) {
    DeviceStream stream = rig.newStream();
    Tensor tensor = rig.zeros(rig.newStranger(), 3 * MIB);
    IdentityHashMap<Model, Piece> caches = new IdentityHashMap<>();
    int inTensor = 0;
    for (int step = 0; step < STEPS; step++) {
      Model model = models.get(random.nextInt(models.size()));
      LeaseRequest<Lease> request = rig.store.lease(stream);
      try {
        switch (random.nextInt(10)) {
          case 0, 1, 2 -> Library.run(request.update(model.region), () -> change(model, random));
          case 3 -> model.region.evict();
          case 4 -> model.region.spill().join();
          case 5 -> {
            try (Lease lease = request.update(tensor).acquire()) {
              stream.synchronize();
              assertFilled(lease.memory(tensor).deviceAddress().orElseThrow(), 3 * MIB, inTensor);
              Host.segment(lease, tensor).fill((byte) ++inTensor);
            }
          }
          default -> Library.run(request.read(model.region), () -> run(model, caches, random));
        }
      } catch (OutOfBudgetException e) {
        // Only a run can be too large alone.
        assertThat(e.isRetriable() || e.summary().contains("region 'model'")).as("%s", e).isTrue();
      }
    }
  }

  private static int size(Random random) {
    return 1 + random.nextInt(random.nextBoolean() ? 8 * KIB : 3 * MIB);
  }

  private static Piece filled(long address, int size, Random random) {
    Piece piece = new Piece(address, size, random.nextInt(256));
    at(address, size).fill((byte) piece.value);
    return piece;
  }

  private static void check(Piece piece) {
    assertFilled(piece.address, piece.size, piece.value);
  }

  private static void change(Model model, Random random) {
    model.weights.forEach(RegionModelTest::check);
    for (int i = 0; i < 3; i++) {
      int size = size(random);
      if (model.weights.size() < 8 && random.nextInt(3) > 0) {
        model.weights.add(filled(model.region.allocate(size), size, random));
      } else if (!model.weights.isEmpty()) {
        Piece old = model.weights.remove(random.nextInt(model.weights.size()));
        if (random.nextBoolean()) {
          model.region.free(old.address);
        } else {
          model.weights.add(filled(old.address, old.size, random));
        }
      }
    }
  }

  private static void run(Model model, Map<Model, Piece> caches, Random random) {
    List<Piece> temporary = new ArrayList<>();
    for (int count = random.nextInt(6); count > 0; count--) {
      int size = size(random) * (random.nextInt(10) == 0 ? 4 : 1);
      long address = model.region.allocateOrOverflow(size);
      if (address != 0) {
        temporary.add(filled(address, size, random));
      }
    }
    model.weights.forEach(RegionModelTest::check);
    for (Piece piece : temporary) {
      check(piece);
      model.region.free(piece.address);
    }
    Piece cache = caches.get(model);
    if (cache != null) {
      check(cache);
    }
    caches.put(
        model, filled(cache != null ? cache.address : model.region.allocate(KIB), KIB, random));
  }
}
