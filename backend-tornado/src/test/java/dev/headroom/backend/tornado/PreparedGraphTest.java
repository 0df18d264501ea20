package dev.headroom.backend.tornado;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.Int8Array;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

class PreparedGraphTest {
  private static final int LENGTH = 1000;
  private static final long BYTES = Integer.BYTES * LENGTH;

  private Headroom headroom;
  private Scope scope;
  private DeviceStream stream;
  private Tensor tensor;
  private IntArray values;
  private IntArray addends;

  @BeforeEach
  void open() {
    headroom = Sdk.open(1 << 20);
    scope = headroom.newScope("test");
    stream = headroom.device().newStream();
    tensor = scope.tensor("tensor", ElementType.INT32, Shape.of(LENGTH));
    values = Tornado.placeholder(IntArray::fromSegmentShallow, BYTES);
    addends = Tornado.placeholder(IntArray::fromSegmentShallow, BYTES);
  }

  @AfterEach
  void close() {
    if (headroom != null) {
      headroom.close();
    }
  }

  @Test
  void aBufferFilledOnOneStreamFeedsATensorOnAnother() {
    DeviceStream other = headroom.device().newStream();
    try (Buffer buffer = scope.buffer(BYTES, other);
        PreparedGraph count = Tornado.prepare(other, counting());
        PreparedGraph add = Tornado.prepare(stream, adding());
        Lease lease = update(stream)) {
      count.bind(values, buffer).launch();
      add.bind(values, lease, tensor).bind(addends, buffer).launch();
      add.launch();
    }
    assertTensor(i -> 4 * i);
  }

  @Test
  void laterLaunchesReturnAtOnceAndKeepTheStreamsOrder() {
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    try (Buffer buffer = scope.zeroedBuffer(BYTES, stream);
        PreparedGraph add = Tornado.prepare(stream, adding());
        Lease lease = update(stream)) {
      add.bind(values, lease, tensor).bind(addends, buffer).launch();
      ((WorkStream) stream).enqueue(gate::join);
      for (byte value = 1; value <= 2; value++) {
        headroom.device().transfer().fill(stream, buffer.memory(stream), 0, BYTES, value);
        add.launch();
      }
    } finally {
      gate.complete(true);
    }
    assertTensor(_ -> 3 * 0x01010101 + 0x02020202);
  }

  @Test
  void threadsWithAStreamEachTakeTurnsOnATensor() {
    int threads = 4;
    int launches = 5;
    List<CompletableFuture<Void>> running =
        IntStream.range(0, threads)
            .mapToObj(
                _ ->
                    CompletableFuture.runAsync(() -> addOnes(launches), Thread.ofPlatform()::start))
            .toList();
    running.forEach(CompletableFuture::join);
    int expected = IntStream.range(0, threads * launches).reduce(0, (x, _) -> 3 * x + 0x01010101);
    assertTensor(_ -> expected);
  }

  private void addOnes(int launches) {
    try (DeviceStream own = headroom.device().newStream();
        Buffer ones = scope.buffer(BYTES, own);
        PreparedGraph add = Tornado.prepare(own, adding())) {
      headroom.device().transfer().fill(own, ones.memory(own), 0, BYTES, (byte) 1);
      for (int i = 0; i < launches; i++) {
        try (Lease lease = update(own)) {
          add.bind(values, lease, tensor).bind(addends, ones).launch();
        }
      }
    }
  }

  @Test
  void aGridAndOrdinaryArraysWorkBesidePlaceholders() {
    Tensor bytes =
        scope.tensor("bytes", ElementType.INT8, Shape.of(3), Source.of(new byte[] {1, -2, 3}));
    Int8Array narrow = Tornado.placeholder(Int8Array::fromSegmentShallow, 3);
    FloatArray wide = new FloatArray(3);
    TaskGraph tasks =
        new TaskGraph("g")
            .transferToDevice(FIRST_EXECUTION, narrow)
            .task("t", Tasks::widen, new KernelContext(), narrow, wide)
            .transferToHost(EVERY_EXECUTION, wide);
    GridScheduler grid = new GridScheduler("g.t", new WorkerGrid1D(3));
    try (PreparedGraph graph =
            Tornado.prepare(stream, tasks, plan -> plan.withGridScheduler(grid));
        Lease lease = headroom.store().lease(stream).read(bytes).acquire()) {
      graph.bind(narrow, lease, bytes).launch();
    }
    stream.synchronize();
    assertThat(wide.toHeapArray()).containsExactly(1, -2, 3);
  }

  @Test
  void aTaskThatDoesNotCompileLosesNothing() {
    TaskGraph tasks = new TaskGraph("g").task("t", Tasks::allocate, values);
    try (PreparedGraph count = Tornado.prepare(stream, counting());
        PreparedGraph broken = Tornado.prepare(stream, tasks);
        Lease lease = update(stream)) {
      count.bind(values, lease, tensor).launch();
      assertThatExceptionOfType(DeviceException.class)
          .isThrownBy(broken.bind(values, lease, tensor)::launch)
          .withMessageContaining("could not run the graph");
      assertThatIllegalStateException().isThrownBy(broken::launch);
    }
    assertTensor(i -> i);
  }

  @Test
  void aLaunchNeedsEveryPlaceholderBoundToLiveMemory() {
    PreparedGraph graph = Tornado.prepare(stream, counting());
    assertThatIllegalStateException().isThrownBy(graph::launch).withMessageContaining("not bound");
    try (Lease lease = update(stream)) {
      graph.bind(values, lease, tensor);
    }
    assertThatIllegalStateException().isThrownBy(graph::launch);
    try (Buffer buffer = scope.buffer(BYTES, stream)) {
      graph.bind(values, buffer);
    }
    assertThatIllegalStateException().isThrownBy(graph::launch);
    stream.close();
    assertThatIllegalStateException().isThrownBy(graph::launch).withMessageContaining("stream");
    graph.close();
  }

  @Test
  void bindingRefusesWhatAKernelWouldCorrupt() {
    try (PreparedGraph graph = Tornado.prepare(stream, counting());
        Buffer small = scope.buffer(BYTES - 1, stream);
        Lease elsewhere = update(headroom.device().newStream())) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> graph.bind(values, small))
          .withMessageContaining("overrun");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> graph.bind(values, elsewhere, tensor))
          .withMessageContaining("another stream");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> graph.bind(addends, small))
          .withMessageContaining("no placeholder of this graph");
    }
  }

  @Test
  void aGraphThatWouldMoveOrMissAPlaceholdersDataIsRefused() {
    for (TaskGraph copying :
        List.of(
            counting().transferToDevice(EVERY_EXECUTION, values),
            counting().transferToHost(EVERY_EXECUTION, values))) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> Tornado.prepare(stream, copying))
          .withMessageContaining("leave it out");
    }
    TaskGraph reducing = new TaskGraph("g").task("t", Tasks::sum, values, new IntArray(1));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tornado.prepare(stream, reducing))
        .withMessageContaining("sum uses @Reduce");
  }

  @Test
  void aPlaceholderHasALengthAndNoContents() {
    assertThat(values.getSize()).isEqualTo(LENGTH);
    assertThatIllegalStateException().isThrownBy(() -> values.get(0));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tornado.placeholder(IntArray::fromSegment, BYTES))
        .withMessageContaining("fromSegmentShallow");
    for (long byteSize : new long[] {-4, 3, 1L << 31}) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> Tornado.placeholder(IntArray::fromSegmentShallow, byteSize));
    }
  }

  private TaskGraph counting() {
    return new TaskGraph("counting").task("t", Tasks::count, values);
  }

  private TaskGraph adding() {
    return new TaskGraph("adding").task("t", Tasks::tripleAndAdd, values, addends);
  }

  private Lease update(DeviceStream on) {
    return headroom.store().lease(on).update(tensor).acquire();
  }

  private void assertTensor(IntUnaryOperator expected) {
    int[] actual = new int[LENGTH];
    headroom.store().copyOut(tensor, Sink.of(actual)).join();
    assertThat(actual).isEqualTo(IntStream.range(0, LENGTH).map(expected).toArray());
  }
}
