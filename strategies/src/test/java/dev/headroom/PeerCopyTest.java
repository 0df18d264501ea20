package dev.headroom;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.LinkKind;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.HostLease;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.PeerLink;
import dev.headroom.topology.Route;
import dev.headroom.topology.Synchronization;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class PeerCopyTest {
  private static final int KIB = 1 << 10;
  private static final int MIB = 1 << 20;
  private static final CopyOptions STAGED = CopyOptions.defaults().withPeerAccess(false);

  private final DeviceGroup group =
      Headroom.builder()
          .backend(Host.backend().withOptions(Map.of("devices", "2")))
          .deviceBudget(ByteSize.ofMebibytes(2))
          .hostBudget(ByteSize.ofMebibytes(2))
          .openGroup(2);
  private final Scope here = group.runtime(0).newScope("here");
  private final Scope there = group.runtime(1).newScope("there");
  private final DeviceStream out = group.runtime(0).device().newStream();
  private final DeviceStream in = group.runtime(1).device().newStream();
  private final CompletableFuture<Void> gate = new CompletableFuture<>();

  @AfterEach
  void staysWithinTheBudgets() {
    gate.complete(null);
    for (int device = 0; device < 2; device++) {
      assertThat(group.statistics().pool(device).peakReservedBytes()).isLessThanOrEqualTo(2 * MIB);
      assertThat(group.statistics().store(device).host().peakReservedBytes())
          .isLessThanOrEqualTo(MIB);
    }
    group.close();
  }

  private static byte[] random(int size) {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    return bytes;
  }

  private static Buffer holding(byte[] bytes, Scope scope, DeviceStream stream) {
    Buffer buffer = scope.buffer(bytes.length, stream);
    MemorySegment memory = Host.segment(buffer, stream);
    Host.launch(stream, () -> memory.copyFrom(MemorySegment.ofArray(bytes)));
    return buffer;
  }

  private static byte[] contents(Buffer buffer, DeviceStream stream) {
    MemorySegment memory = Host.segment(buffer, stream);
    stream.synchronize();
    return memory.toArray(JAVA_BYTE);
  }

  private static Tensor holding(byte[] bytes, Scope scope, String name, ElementType type) {
    Shape shape = Shape.of((long) bytes.length / type.blockBytes() * type.blockElements());
    Tensor tensor = scope.tensor(name, type, shape);
    scope.store().copyIn(Source.of(bytes), tensor).join();
    return tensor;
  }

  private static byte[] contents(Tensor tensor, Scope scope) {
    byte[] bytes = new byte[(int) tensor.byteSize()];
    scope.store().copyOut(tensor, Sink.of(bytes)).join();
    return bytes;
  }

  private static byte[] floats(int count, float value) {
    byte[] bytes = new byte[4 * count];
    for (int i = 0; i < count; i++) {
      MemorySegment.ofArray(bytes).setAtIndex(JAVA_FLOAT_UNALIGNED, i, value);
    }
    return bytes;
  }

  private Copier copier(boolean peerAccess) {
    return group.with(CopyOptions.defaults().withPeerAccess(peerAccess));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void returnsAtOnceAndKeepsAFreedSourceFromItsNextOwner(boolean peerAccess) {
    byte[] bytes = random(2 * MIB);
    Buffer source = holding(bytes, here, out);
    Buffer target = there.buffer(bytes.length, in);
    Host.launch(in, gate::join);

    CopyOptions unordered = CopyOptions.defaults().withSynchronization(Synchronization.EXPLICIT);

    PeerCopy copy = group.with(unordered.withPeerAccess(peerAccess)).copy(source, out, target, in);
    source.close();
    here.zeroedBuffer(2 * MIB, out);

    assertThat(copy.isDone()).isFalse();
    assertThat(copy.route()).isEqualTo(peerAccess ? Route.DIRECT : Route.STAGED);
    gate.completeOnTimeout(null, 20, TimeUnit.MILLISECONDS);
    assertThat(contents(target, in)).isEqualTo(bytes);
  }

  @Test
  void explicitModeLetsTheSourcesStreamRunOn() {
    Host.launch(in, gate::join);
    Copier copier =
        group.with(CopyOptions.defaults().withSynchronization(Synchronization.EXPLICIT));
    PeerCopy copy = copier.copy(here.buffer(64, out), out, there.buffer(64, in), in);

    out.synchronize();

    assertThat(copy.isDone()).isFalse();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void byDefaultTheSourceMayBeOverwrittenAtOnce(boolean peerAccess) {
    byte[] bytes = random(MIB);
    Buffer source = holding(bytes, here, out);
    Buffer target = there.buffer(MIB, in);
    Host.launch(in, gate::join);

    copier(peerAccess).copy(source, out, target, in);
    MemorySegment memory = Host.segment(source, out);
    Host.launch(out, () -> memory.fill((byte) 0));

    gate.completeOnTimeout(null, 20, TimeUnit.MILLISECONDS);
    assertThat(contents(target, in)).isEqualTo(bytes);
  }

  @Test
  void automaticModeReturnsWhenTheCopyIsDone() {
    Host.launch(out, gate::join);
    gate.completeOnTimeout(null, 20, TimeUnit.MILLISECONDS);
    Copier copier = group.with(STAGED.withSynchronization(Synchronization.AUTOMATIC));

    assertThat(copier.copy(here.buffer(64, out), out, there.buffer(64, in), in).isDone()).isTrue();
    assertThat(gate).isDone();
  }

  @Test
  void manyPendingStagedCopiesShareTheirStaging() {
    Buffer source = holding(random(MIB), here, out);
    Buffer target = there.buffer(MIB, in);
    Host.launch(in, gate::join);
    for (int at = 0; at < MIB; at += 64 * KIB) {
      group.with(STAGED).copy(source, at, out, target, at, in, 64 * KIB);
    }
    gate.complete(null);

    assertThat(contents(target, in)).isEqualTo(random(MIB));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void tensorLargerThanEveryMemoryBudgetGoesInTiles(boolean peerAccess) {
    byte[] bytes = random(18 * 170_001);
    ElementType quantised = new ElementType("q4_0", 32, 18);
    Tensor source = holding(bytes, here, "source", quantised);
    Tensor target = there.tensor("target", quantised, source.shape());

    copier(peerAccess).copy(source, target);
    source.close();

    assertThat(contents(target, there)).isEqualTo(bytes);
    group.synchronize();
    assertThat(group.statistics().peer().transfers()).isEqualTo(1);
    assertThat(group.statistics().peer().bytes()).isEqualTo(bytes.length);
  }

  @Test
  void tensorCopyFollowsAKernelAndPrecedesTheNext() {
    Tensor source = here.tensor("source", ElementType.UINT8, Shape.of(1000));
    Tensor target = there.tensor("target", ElementType.UINT8, Shape.of(10, 100));
    Host.launch(out, gate::join);
    fill(source, 1);

    group.copy(source, target);
    fill(source, 2);

    gate.complete(null);
    assertThat(contents(target, there)).containsOnly(1);
  }

  private void fill(Tensor tensor, int value) {
    try (Lease lease = here.store().lease(out).write(tensor).acquire()) {
      MemorySegment memory = Host.segment(lease, tensor);
      Host.launch(out, () -> memory.fill((byte) value));
    }
  }

  @Test
  void copiesInOppositeDirectionsDoNotDeadlock() {
    byte[] bytes = random(4 * KIB);
    Tensor one = holding(bytes, here, "one", ElementType.UINT8);
    Tensor other = holding(bytes, there, "other", ElementType.UINT8);
    List<CompletableFuture<Void>> threads = new ArrayList<>();
    for (List<Tensor> pair : List.of(List.of(one, other), List.of(other, one))) {
      Runnable copies =
          () -> {
            for (int i = 0; i < 200; i++) {
              copier(i % 2 == 0).copy(pair.get(0), pair.get(1));
            }
          };
      threads.add(CompletableFuture.runAsync(copies, Thread.ofPlatform().daemon()::start));
    }
    threads.forEach(CompletableFuture::join);

    assertThat(contents(one, here)).isEqualTo(contents(other, there)).isEqualTo(bytes);
  }

  @Test
  void withinOneDeviceItIsNoPeerTransferAndRangesMayNotOverlap() {
    byte[] bytes = random(200);
    Tensor tensor = holding(bytes, here, "t", ElementType.UINT8);
    Buffer buffer = here.buffer(200, out);

    PeerCopy copy = group.copy(tensor.range(0, 100), tensor.range(100, 100));
    copy.await();

    assertThat(copy.route()).isEqualTo(Route.LOCAL);
    assertThat(contents(tensor, here)).startsWith(contents(tensor.range(100, 100), here));
    assertThat(group.statistics().peer().transfers()).isZero();
    assertThatThrownBy(() -> group.copy(tensor.range(0, 100), tensor.range(99, 100)))
        .hasMessageContaining("overlap");
    assertThatThrownBy(() -> group.copy(buffer, 0, out, buffer, 99, out, 100))
        .hasMessageContaining("overlap");
  }

  @Test
  void countsCopiesInAndOut() {
    Buffer first = here.buffer(300 * KIB, out);
    Buffer second = there.buffer(300 * KIB, in);
    assertThat(group.statistics().peer().meanBytesPerSecond()).isEmpty();

    group.copy(first, out, second, in);
    group.with(STAGED).copy(first, 0, out, second, 0, in, 100 * KIB);
    group.copy(second, 0, in, first, 0, out, KIB);
    group.copy(second, 0, in, first, 0, out, 0);
    group.synchronize();

    GroupStatistics figures = group.statistics();
    assertThat(figures.peerOut(0)).isEqualTo(figures.peerIn(1)).isEqualTo(figures.peer(0, 1));
    assertThat(figures.peerOut(0).transfers()).isEqualTo(2);
    assertThat(figures.peerOut(0).stagedTransfers()).isEqualTo(1);
    assertThat(figures.peerOut(0).bytes()).isEqualTo(400 * KIB);
    assertThat(figures.peerIn(0).bytes()).isEqualTo(KIB);
    assertThat(figures.peer().meanBytesPerSecond())
        .hasValue(401 * KIB * 1e9 / figures.peer().time().toNanos());
    assertThat(figures.budgetBytes()).isEqualTo(4 * MIB);
    assertThat(figures.liveBytes()).isEqualTo(2 * figures.pool(0).liveBytes()).isPositive();
    assertThat(figures.toString()).contains("device 1:", "between devices: 3 copies, 401 KiB at");
  }

  @Test
  void lossyCodecAppliesWhereItIsNamedWhateverTheTopology() {
    Tensor source = holding(floats(100_001, 1.001f), here, "source", ElementType.FLOAT32);
    Tensor target = there.tensor("target", ElementType.FLOAT32, source.shape());

    PeerCopy copy = group.with(CopyOptions.defaults().withCodec("BFloat16")).copy(source, target);

    assertThat(copy.route()).isEqualTo(Route.STAGED);
    assertThat(contents(target, there)).isEqualTo(floats(100_001, 1f));
    assertThat(contents(source, here)).isEqualTo(floats(100_001, 1.001f));
    assertThat(group.statistics().peer().encodedBytes()).isEqualTo(2 * 100_001);
  }

  @Test
  void valueThatTheCodecCannotHoldIsRefusedAndTheGroupGoesOn() {
    Buffer source = holding(floats(100_000, 1e9f), here, out);
    Buffer target = there.buffer(source.byteSize(), in);
    CopyOptions half = CopyOptions.defaults().withCodec("float16");

    assertThatThrownBy(() -> group.with(half).copy(source, out, target, in))
        .hasMessageContaining("does not take uint8");
    Copier typed = group.with(half.withBufferType(ElementType.FLOAT32));
    assertThatThrownBy(() -> typed.copy(source, 0, out, target, 0, in, 6))
        .hasMessageContaining("whole elements");
    assertThatThrownBy(() -> typed.copy(source, out, target, in))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("float16");

    group.with(STAGED).copy(source, out, target, in);
    assertThat(contents(target, in)).isEqualTo(floats(100_000, 1e9f));
  }

  @Test
  void stagingShrinksAsTheHostFillsAndThenSaysThatItIsFull() {
    Buffer source = holding(random(MIB), here, out);
    Buffer target = there.buffer(MIB, in);
    List<HostLease> leases = new ArrayList<>();
    assertThatThrownBy(
            () -> {
              while (true) {
                Tensor hog =
                    here.tensor("hog" + leases.size(), ElementType.UINT8, Shape.of(32 * KIB));
                leases.add(here.store().leaseOnHost().write(hog).acquire());
                group.with(STAGED).copy(source, out, target, in).await();
              }
            })
        .isInstanceOfSatisfying(
            OutOfBudgetException.class,
            e -> assertThat(e.limit()).isEqualTo(OutOfBudgetException.Limit.HOST));
    assertThat(leases.size()).isGreaterThan(24);
    leases.forEach(HostLease::close);

    group.with(STAGED).copy(source, out, target, in);
    assertThat(contents(target, in)).isEqualTo(random(MIB));
  }

  @Test
  void failedKernelFailsTheCopyBehindIt() {
    Buffer source = here.buffer(64, out);
    Buffer target = there.buffer(64, in);
    Host.launch(
        out,
        () -> {
          gate.join();
          throw new IllegalStateException("bad kernel");
        });
    PeerCopy copy = group.with(STAGED).copy(source, out, target, in);
    gate.complete(null);

    assertThatThrownBy(copy::await)
        .isInstanceOf(DeviceException.class)
        .hasRootCauseMessage("bad kernel");
    assertThat(group.statistics().peer().transfers()).isZero();
  }

  @ParameterizedTest
  @CsvSource({"true, true", "true, false", "false, true", "false, false"})
  void aTensorThatAFailedKernelWroteFailsByNameAndLaterCopiesWork(
      boolean peerAccess, boolean hasFailedAlready) {
    Tensor broken = here.tensor("broken", ElementType.UINT8, Shape.of(256 * KIB));
    Tensor healthy = holding(random(256 * KIB), here, "healthy", ElementType.UINT8);
    Tensor target = there.tensor("target", ElementType.UINT8, broken.shape());
    try (Lease lease = here.store().lease(out).write(broken).acquire()) {
      MemorySegment memory = Host.segment(lease, broken);
      Host.launch(
          out,
          () -> {
            memory.fill((byte) 0x66);
            gate.join();
            throw new ArithmeticException("bad kernel");
          });
    }
    if (hasFailedAlready) {
      gate.complete(null);
      assertThatThrownBy(out::synchronize).isInstanceOf(DeviceException.class);
    }

    Throwable failure =
        catchThrowable(
            () -> {
              PeerCopy copy = copier(peerAccess).copy(broken, target);
              gate.complete(null);
              copy.await();
            });

    if (!hasFailedAlready) {
      assertThatThrownBy(() -> contents(target, there)).hasMessageContaining("'target'");
    }
    for (int i = 0; i < 3; i++) {
      copier(peerAccess).copy(healthy, target).await();
      assertThat(contents(target, there)).isEqualTo(random(256 * KIB));
    }
    assertThat(failure)
        .isInstanceOf(DeviceException.class)
        .hasMessageContaining("'broken'")
        .hasRootCauseMessage("bad kernel");
  }

  @Test
  void refusesWhatCannotBeCopied() {
    Buffer source = here.buffer(64, out);
    Buffer target = there.buffer(65, in);
    Tensor tensor = here.tensor("t", ElementType.FLOAT32, Shape.of(4));
    Tensor ints = there.tensor("ints", ElementType.INT32, Shape.of(4));

    assertThatThrownBy(() -> group.copy(source, out, target, in)).hasMessageContaining("65");
    assertThatThrownBy(() -> group.copy(source, 1, out, target, 0, in, 64))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> group.copy(source, 0, in, target, 0, out, 64))
        .hasMessageContaining("source stream is of another device");
    assertThatThrownBy(() -> group.copy(tensor, ints)).hasMessageContainingAll("float32", "int32");
    assertThatThrownBy(() -> group.with(STAGED.withCodec("zip"))).hasMessageContaining("'zip'");
    assertThatThrownBy(() -> STAGED.withLargestChunk(new ByteSize(1)))
        .hasMessageContaining("4 KiB");
    DeviceGroup half = DeviceGroup.of(List.of(group.runtime(0)));
    assertThatThrownBy(() -> half.copy(tensor, ints))
        .hasMessageContaining("no device of the group");
    half.close();
    assertThatThrownBy(() -> half.copy(source, 0, out, source, 32, out, 1))
        .hasMessageContaining("closed");
  }

  @Test
  void speedsAreUnknownUntilMeasuredAndNeverAboveAPacedLink() {
    PeerLink unmeasured = group.topology().link(1, 0);
    assertThat(unmeasured.hasPeerAccess()).isTrue();
    assertThat(unmeasured.kind()).isEqualTo(LinkKind.HOST_MEMORY);
    assertThat(unmeasured.bytesPerSecond()).isEmpty();
    assertThat(unmeasured.latency()).isEmpty();
    assertThat(group.devicesReaching(here.buffer(1, out))).containsExactly(0, 1);

    try (DeviceGroup paced =
        Headroom.builder()
            .backend(Host.backend().withOptions(Map.of("devices", "2", "link-rate", "100MB")))
            .deviceBudget(ByteSize.ofMebibytes(2))
            .openGroup(2)) {
      PeerLink link = paced.measureTopology().link(0, 1);

      assertThat(link.kind()).isEqualTo(LinkKind.SIMULATED);
      assertThat(link.bytesPerSecond().orElseThrow()).isLessThanOrEqualTo(100e6);
      assertThat(link.latency().orElseThrow()).isPositive();
      assertThat(paced.statistics().peer().transfers()).isZero();
      assertThat(paced.statistics().liveBytes()).isZero();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void tilesShrinkToWhatResidentTensorsLeave(int crowded) {
    Tensor source = holding(random(MIB + 5), here, "x", ElementType.UINT8);
    Tensor target = there.tensor("x", ElementType.UINT8, source.shape());
    Tensor kept = keepMostOf(crowded);

    group.copy(source, target).await();

    assertThat(contents(target, there)).isEqualTo(random(MIB + 5));
    assertThat(group.statistics().peer().transfers()).isEqualTo(1);
    assertThat(group.statistics().peer().bytes()).isEqualTo(MIB + 5);
    assertThat(group.runtime(crowded).store().isResident(kept)).isTrue();
  }

  @Test
  void tilesShrinkToAScopesDeviceLimit() {
    Tensor source = holding(random(MIB), here, "x", ElementType.UINT8);
    Tensor target = there.tensor("x", ElementType.UINT8, source.shape());
    there.setDeviceLimit(new ByteSize(100 * KIB));

    group.copy(source, target);

    assertThat(contents(target, there)).isEqualTo(random(MIB));
  }

  @Test
  void linksAreMeasuredInWhatResidentTensorsLeave() {
    keepMostOf(1);

    assertThat(group.measureTopology().link(0, 1).bytesPerSecond()).isPresent();
  }

  private Tensor keepMostOf(int device) {
    Scope scope = device == 0 ? here : there;
    Tensor kept = scope.tensor("kept", ElementType.UINT8, Shape.of(1800 * KIB));
    scope.store().setKeepResident(kept, true);
    scope.store().lease(device == 0 ? out : in).write(kept).acquire().close();
    return kept;
  }
}
