package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.HostLease;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.TensorOptions;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Moving scopes between runtimes, and closing one for an owner that has gone. */
class MoveTest {
  private static final int SIZE = 64 << 10;
  private static final Duration PATIENT = Duration.ofMinutes(1);

  @TempDir Path folder;
  private final List<Headroom> runtimes = new ArrayList<>();
  private Headroom first;
  private Scope scope;

  @BeforeEach
  void openFirst() {
    first = open(builder -> builder);
    scope = first.newScope("model");
  }

  @AfterEach
  void everythingComesBack() {
    scope.close();
    for (Headroom runtime : runtimes) {
      var left = runtime.store().statistics();
      runtime.close();
      assertThat(left.tensorBytes()).isZero();
      assertThat(left.device().storedBytes()).isZero();
      assertThat(left.host().storedBytes() + left.disk().storedBytes()).isZero();
    }
  }

  @Test
  void tensorsOfEveryTierKeepTheirHandlesAndContents() {
    List<Tensor> tensors = new ArrayList<>();
    for (int i = 0; i < 16; i++) {
      tensors.add(bytes(scope, "t" + i));
      fill(first, tensors.get(i), i + 1);
    }
    Tensor alias = scope.alias("tied", tensors.get(15));
    Tensor view = tensors.get(14).range(4096, 4096);
    fill(first, view, 99);
    Object key = view.storageKey();
    assertThat(first.store().statistics().disk().count()).isPositive();

    Headroom second = open(builder -> builder.hostBudget(ByteSize.parse("4MiB")));
    assertThat(first.moveTo(second, Duration.ofSeconds(10)).obstacles()).isEmpty();
    assertThat(first.pool().statistics().reservedBytes()).isZero();
    first.close();

    assertThat(scope.store()).isSameAs(second.store());
    assertThat(view.storageKey()).isEqualTo(key);
    assertThat(read(view)).containsOnly(99);
    assertThat(read(alias)).containsOnly(16);
    for (int i = 0; i < 14; i++) {
      assertThat(read(tensors.get(i))).containsOnly(i + 1);
    }
    fill(second, view, 7);
    assertThat(read(tensors.get(14))).containsOnly(15, 7);
    try (DeviceStream stream = second.device().newStream()) {
      scope.buffer(1024, stream).close();
    }
  }

  @Test
  void onlyWhatDiffersFromTheBackingIsCopied() {
    byte[] original = new byte[SIZE];
    Arrays.fill(original, (byte) 5);
    Tensor backed = scope.tensor("backed", ElementType.UINT8, Shape.of(SIZE), Source.of(original));
    Tensor vast = scope.tensor("vast", ElementType.UINT8, Shape.of(1L << 40));
    fill(first, backed.range(0, 4096), 6);
    fill(first, vast.range(1L << 39, 4096), 8);

    Headroom second = open(builder -> builder);
    assertThat(first.moveTo(second, PATIENT).obstacles()).isEmpty();

    assertThat(second.store().statistics().host().plainBytes()).isEqualTo(2 * 4096);
    assertThat(read(backed.range(4095, 2))).containsExactly(6, 5);
    assertThat(read(vast.range((1L << 39) - 1, 2))).containsExactly(0, 8);
  }

  @Test
  void marksLimitsAndDiscardsMoveToo() {
    Scope limited = first.newScopeWithTotalLimit("limited", new ByteSize(2 * SIZE));
    Tensor kept = bytes(limited, "kept");
    Tensor dropped = bytes(limited, "dropped");
    first.store().setKeepResident(kept, true);
    first.store().setDiscardable(dropped, true);
    fill(first, kept, 1);
    fill(first, dropped, 2);
    first.store().evict(dropped);

    Headroom second = open(builder -> builder);
    assertThat(first.moveTo(second, PATIENT).obstacles()).isEmpty();

    assertThat(second.store().isDiscarded(dropped)).isTrue();
    fill(second, kept, 3);
    assertThat(second.store().evictAll()).isZero();
    assertThatThrownBy(() -> bytes(limited, "third")).isInstanceOf(OutOfBudgetException.class);
    limited.close();
  }

  @ParameterizedTest
  @ValueSource(strings = {"bfloat16", "int8"})
  void roundedValuesStayTheSameWithoutTheCodecAndWithItAgain(String codec) {
    float[] values = new float[SIZE / 4];
    Random random = new Random(1);
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) random.nextGaussian();
    }
    Scope lossy = scope.with(TensorOptions.defaults().withReadOnly(true).withCodec(codec));
    Shape shape = Shape.of(values.length);
    Tensor backed = lossy.tensor("backed", ElementType.FLOAT32, shape, Source.of(values));
    Tensor copied = lossy.tensor("copied", ElementType.FLOAT32, shape);
    first.store().copyIn(Source.of(values), copied).join();
    byte[] rounded = read(copied);

    Headroom without =
        open(
            builder ->
                builder.codecLookup(
                    name -> {
                      throw new IllegalArgumentException("There is no codec " + name);
                    }));
    Headroom with = open(builder -> builder);
    Headroom from = first;
    for (Headroom to : List.of(without, with)) {
      assertThat(from.moveTo(to, PATIENT).obstacles()).isEmpty();
      assertThat(read(backed)).isEqualTo(rounded);
      assertThat(read(copied)).isEqualTo(rounded);
      from = to;
    }
    if (codec.equals("bfloat16")) {
      assertThat(with.store().statistics().host().compressionRatio()).isEqualTo(0.5);
    }
  }

  @Test
  void theDeviceTakesWhatTheTiersBelowCannot() {
    Tensor large = scope.tensor("large", ElementType.UINT8, Shape.of(3 * SIZE));
    fill(first, large, 4);
    Headroom second =
        open(builder -> builder.hostBudget(new ByteSize(SIZE)).diskBudget(new ByteSize(0)));
    assertThat(first.moveTo(second, PATIENT).obstacles()).isEmpty();
    assertThat(second.store().isResident(large)).isTrue();
    assertThat(read(large)).containsOnly(4);
  }

  @Test
  void aTargetWithoutRoomChangesNothing() {
    for (int i = 0; i < 16; i++) {
      fill(first, bytes(scope, "t" + i), i);
    }
    Headroom small = open(builder -> builder.diskBudget(new ByteSize(0)));
    assertThatThrownBy(() -> first.moveTo(small, PATIENT)).isInstanceOf(OutOfBudgetException.class);
    assertThat(small.store().statistics().tensorBytes()).isZero();
    fill(first, scope.find("t0").orElseThrow(), 42);
    assertThat(read(scope.find("t0").orElseThrow())).containsOnly(42);
    assertThat(read(scope.find("t15").orElseThrow())).containsOnly(15);
  }

  @Test
  void aLeaseThatOutstaysKeepsItsMemoryAndItsScopeMovesLater() {
    Tensor held = bytes(scope, "held");
    Tensor idle = bytes(scope, "idle");
    Scope other = first.newScope("other");
    Tensor free = bytes(other, "free");
    first.store().group(List.of(idle, free));
    fill(first, idle, 1);
    fill(first, free, 2);
    DeviceStream stream = first.device().newStream();
    Lease lease = first.store().lease(stream).write(held).acquire();
    Headroom second = open(builder -> builder);

    assertThat(first.moveTo(second, Duration.ofMillis(200)).obstacles())
        .singleElement()
        .asString()
        .contains("scope 'model'", "lease open on the tensor 'held'");
    assertThat(other.store()).isSameAs(second.store());
    assertThat(first.store().statistics().device().count()).isEqualTo(1);
    assertThatThrownBy(() -> fill(first, idle, 0))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("Close its leases and buffers");
    assertThatThrownBy(() -> fill(second, idle, 0)).isInstanceOf(BackendUnavailableException.class);
    assertThatThrownBy(() -> scope.buffer(8, stream))
        .isInstanceOf(BackendUnavailableException.class);

    MemorySegment memory = Host.segment(lease, held);
    Host.launch(stream, () -> memory.fill((byte) 9));
    lease.close();
    assertThat(first.moveTo(second, PATIENT).obstacles()).isEmpty();
    assertThat(read(held)).containsOnly(9);
    assertThat(read(idle)).containsOnly(1);
    other.close();
  }

  @Test
  void aScopeThatStayedBehindAndFindsNoRoomCanStillBeRead() {
    for (int i = 0; i < 16; i++) {
      fill(first, bytes(scope, "t" + i), i);
    }
    Buffer buffer = scope.buffer(1024, first.device().newStream());
    Headroom small = open(builder -> builder.diskBudget(new ByteSize(0)));
    assertThat(first.moveTo(small, Duration.ZERO).obstacles()).hasSize(1);
    buffer.close();

    assertThatThrownBy(() -> first.moveTo(small, PATIENT)).isInstanceOf(OutOfBudgetException.class);

    Tensor last = scope.find("t15").orElseThrow();
    assertThat(read(last)).containsOnly(15);
    assertThatThrownBy(() -> fill(first, last, 0))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("Give a disk budget");
    scope.tensors().subList(0, 14).forEach(Tensor::close);
    assertThat(first.moveTo(small, PATIENT).obstacles()).isEmpty();
    assertThat(read(last)).containsOnly(15);
  }

  @Test
  void aRetiredRuntimeRefusesOnlyNewWorkOnItsDevice() {
    Tensor tensor = bytes(scope, "t");
    DeviceStream stream = first.device().newStream();
    var built = first.store().lease(stream).read(tensor);
    try (Lease open = first.store().lease(stream).write(tensor).acquire()) {
      first.retire("It is being repaired");
      first.device().transfer().fill(stream, open.memory(tensor), 0, SIZE, (byte) 4);
    }

    for (Runnable work :
        List.<Runnable>of(
            () -> built.acquire().close(),
            () -> fill(first, tensor, 0),
            () -> first.store().prefetch(List.of(tensor)),
            () -> scope.buffer(8, stream).close())) {
      assertThatThrownBy(work::run)
          .isInstanceOf(BackendUnavailableException.class)
          .hasMessage("It is being repaired");
    }
    assertThat(read(tensor)).containsOnly(4);
    try (HostLease lease = first.store().leaseOnHost().update(tensor).acquire()) {
      lease.segment(tensor).asSlice(1).fill((byte) 5);
    }
    Headroom second = open(builder -> builder);
    assertThat(first.moveTo(second, PATIENT).obstacles()).isEmpty();
    assertThat(read(tensor)).startsWith(4, 5);
    fill(second, tensor, 6);
  }

  @Test
  void aBufferKeepsItsScopeBehind() {
    Buffer buffer = scope.buffer(1024, first.device().newStream());
    Headroom second = open(builder -> builder);
    assertThat(first.moveTo(second, Duration.ZERO).obstacles())
        .singleElement()
        .asString()
        .contains("buffer");
    buffer.close();
    assertThat(first.moveTo(second, Duration.ZERO).obstacles()).isEmpty();
  }

  @Test
  void aWaitingLeaseIsRefusedAndAnOpenOneDrains() {
    Tensor tensor = bytes(scope, "t");
    HostLease open = first.store().leaseOnHost().write(tensor).acquire();
    var request = first.store().leaseOnHost().read(tensor);
    CompletableFuture<Throwable> refused =
        CompletableFuture.runAsync(request::acquire, Thread::startVirtualThread)
            .handle(
                (_, failure) -> {
                  open.segment(tensor).fill((byte) 3);
                  open.close();
                  return failure.getCause();
                });
    assertThat(first.moveTo(open(builder -> builder), PATIENT).obstacles()).isEmpty();
    assertThat(refused.join()).isInstanceOf(BackendUnavailableException.class);
    assertThat(read(tensor)).containsOnly(3);
  }

  @Test
  void busyThreadsLoseNoUpdateAcrossManyMoves() {
    AtomicReference<Headroom> current = new AtomicReference<>(first);
    AtomicBoolean stop = new AtomicBoolean();
    AtomicInteger updates = new AtomicInteger();
    List<CompletableFuture<Void>> users = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      Tensor counter = bytes(scope, "counter" + i);
      Runnable user =
          () -> {
            byte expected = 0;
            while (!stop.get()) {
              bytes(scope, counter.name() + "-scratch").close();
              Headroom runtime = current.get();
              try (DeviceStream stream = runtime.device().newStream();
                  Lease lease = runtime.store().lease(stream).update(counter).acquire()) {
                MemorySegment memory = Host.segment(lease, counter);
                stream.synchronize();
                assertThat(memory.asByteBuffer().get(SIZE - 1)).isEqualTo(expected);
                memory.fill(++expected);
                updates.incrementAndGet();
              } catch (BackendUnavailableException _) {
                LockSupport.parkNanos(100_000);
              }
            }
          };
      users.add(CompletableFuture.runAsync(user, task -> Thread.ofPlatform().start(task)));
    }
    for (int i = 0; i < 10; i++) {
      int before = updates.get();
      while (updates.get() < before + 5 && users.stream().noneMatch(CompletableFuture::isDone)) {
        LockSupport.parkNanos(100_000);
      }
      Headroom next = open(builder -> builder);
      assertThat(current.get().moveTo(next, PATIENT).obstacles()).isEmpty();
      current.set(next);
    }
    stop.set(true);
    users.forEach(CompletableFuture::join);
  }

  @Test
  void abortingClosesTheLeasesThatWereLeftOpen() {
    Tensor onDevice = bytes(scope, "device");
    Tensor onHost = bytes(scope, "host");
    DeviceStream stream = first.device().newStream();
    Lease lease = first.store().lease(stream).write(onDevice).acquire();
    HostLease hostLease = first.store().leaseOnHost().write(onHost).acquire();
    stream.close();

    scope.abort(Duration.ofMillis(10));

    assertThat(first.pool().statistics().liveBytes()).isZero();
    assertThatThrownBy(() -> lease.memory(onDevice)).hasMessage("The lease is closed");
    assertThatThrownBy(() -> hostLease.segment(onHost)).hasMessage("The lease is closed");
    lease.close();
  }

  @Test
  void aRuntimeCannotMoveToItselfOrToAClosedOne() {
    Headroom closed = open(builder -> builder);
    closed.close();
    assertThatThrownBy(() -> first.moveTo(first, PATIENT))
        .isInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(() -> first.moveTo(closed, PATIENT)).hasMessage("The runtime is closed");
    fill(first, bytes(scope, "t"), 1);
  }

  private Headroom open(UnaryOperator<Headroom.Builder> change) {
    Headroom.Builder builder =
        Headroom.builder()
            .backend(Host.backend())
            .deviceBudget(new ByteSize(4 * SIZE))
            .hostBudget(new ByteSize(4 * SIZE))
            .spillFolder(folder);
    runtimes.add(change.apply(builder).open());
    return runtimes.getLast();
  }

  private static Tensor bytes(Scope scope, String name) {
    return scope.tensor(name, ElementType.UINT8, Shape.of(SIZE));
  }

  private static void fill(Headroom runtime, Tensor tensor, int value) {
    try (DeviceStream stream = runtime.device().newStream();
        Lease lease = runtime.store().lease(stream).write(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(stream, () -> memory.fill((byte) value));
    }
  }

  private byte[] read(Tensor tensor) {
    byte[] bytes = new byte[(int) tensor.byteSize()];
    scope.store().copyOut(tensor, Sink.of(bytes)).join();
    return bytes;
  }
}
