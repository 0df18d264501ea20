package dev.headroom.onnxruntime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import ai.onnxruntime.OnnxSequence;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.store.StoreStatistics;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(value = OS.LINUX, disabledReason = "The host backend has virtual memory only on Linux")
class OnnxSessionTest {
  private static final ByteSize BUDGET = ByteSize.ofMebibytes(8);

  /** Its pairs take 9 MiB. */
  private static final int TOO_LONG = 1536;

  private static final List<Path> ENCODERS = new ArrayList<>();
  private static OrtEnvironment environment;
  @TempDir private static Path folder;

  @AutoClose private final Headroom headroom = runtime().open();
  private final Scope scope = headroom.newScope("models");

  @BeforeAll
  static void writeModels() throws IOException, OrtException {
    environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    for (int seed = 0; seed < 4; seed++) {
      ENCODERS.add(Models.encoder(folder.resolve(seed + ".onnx"), seed, false));
    }
  }

  private static Headroom.Builder runtime() {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(BUDGET)
        .hostBudget(ByteSize.ofMebibytes(128));
  }

  private static OnnxTensor ids(long... values) throws OrtException {
    return OnnxTensor.createTensor(
        environment, LongBuffer.wrap(values), new long[] {values.length});
  }

  private static OnnxTensor randomIds(int length) throws OrtException {
    return ids(new Random(length).longs(length, 0, Models.WORDS).toArray());
  }

  private static ByteBuffer stock(Path model, int length) throws OrtException {
    try (OrtSession session = environment.createSession(model.toString());
        OnnxTensor input = randomIds(length);
        OrtSession.Result result = session.run(Map.of("ids", input))) {
      return ((OnnxTensor) result.get(1)).getByteBuffer();
    }
  }

  private static ByteBuffer run(OnnxSession session, int length) throws OrtException {
    try (OnnxTensor input = randomIds(length);
        Outputs outputs = session.run(Map.of("ids", input))) {
      return outputs.get("mixed").getByteBuffer();
    }
  }

  private OnnxSession open(int index) throws OrtException {
    return OnnxSession.open(scope, "encoder " + index, ENCODERS.get(index));
  }

  private List<OnnxSession> openAll() throws OrtException {
    return List.of(open(0), open(1), open(2), open(3));
  }

  private void assertNothingIsHeld() {
    headroom.pool().trim(new ByteSize(0));
    StoreStatistics left = headroom.store().statistics();
    assertThat(
            List.of(left.tensorBytes(), left.device().reservedBytes(), left.host().storedBytes()))
        .containsOnly(0L);
  }

  @Test
  void sessionsTakeTurnsAndGiveTheStockBits() throws OrtException {
    List<OnnxSession> sessions = openAll();

    for (int turn = 0; turn < 8; turn++) {
      assertThat(run(sessions.get(turn % 4), 10 + turn))
          .isEqualTo(stock(ENCODERS.get(turn % 4), 10 + turn));
    }

    StoreStatistics moved = headroom.store().statistics();
    assertThat(moved.device().peakReservedBytes()).isLessThanOrEqualTo(BUDGET.bytes());
    assertThat(moved.bytesToDevice()).isGreaterThan(4 * Models.WEIGHT_BYTES);
    assertThat(moved.bytesFromDevice()).isLessThanOrEqualTo(4 * Models.WEIGHT_BYTES);
    sessions.forEach(OnnxSession::close);
    assertNothingIsHeld();
  }

  enum Form {
    ONNX,
    EXTERNAL_DATA,
    ORT_UNDER_ANY_NAME
  }

  @ParameterizedTest
  @EnumSource
  void allWeightsLieInTheRegion(Form form, @TempDir Path own) throws Exception {
    Path file = Models.encoder(own.resolve("model.onnx"), 0, form == Form.EXTERNAL_DATA);
    if (form == Form.ORT_UNDER_ANY_NAME) {
      try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
        options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR);
        options.setOptimizedModelFilePath(own.resolve("model.ort").toString());
        environment.createSession(file.toString(), options).close();
      }
      file = Files.move(own.resolve("model.ort"), own.resolve("model.bin"));
    }

    OnnxSession session = OnnxSession.open(scope, "model", file);

    assertThat(session.region().liveBytes()).isEqualTo(Models.WEIGHT_BYTES);
    assertThat(session.region().spill().join()).isTrue();
    assertThat(run(session, 5)).isEqualTo(stock(ENCODERS.getFirst(), 5));
    assertThat(session.region().tier()).hasValue(Tier.DEVICE);
  }

  @Test
  void externalFilesAreFoundInAnyPartOfAModelThatCanBeRead(@TempDir Path own) throws IOException {
    byte[] model = Files.readAllBytes(Models.encoder(own.resolve("model.onnx"), 0, true));

    assertThat(ExternalData.locationsIn(MemorySegment.ofArray(model))).containsExactly("table.bin");
    Random random = new Random(1);
    for (int i = 0; i < 2000; i++) {
      byte[] damaged =
          Arrays.copyOf(model, model.length - random.nextInt(2) * random.nextInt(model.length));
      damaged[random.nextInt(Math.min(100, damaged.length))] = (byte) random.nextInt();
      assertThat(ExternalData.locationsIn(MemorySegment.ofArray(damaged))).hasSizeLessThan(2);
    }
  }

  @Test
  void aRunThatIsTooLargeNamesABudgetThatDoesAndLeavesTheSessionUsable() throws OrtException {
    OnnxSession session = open(0);

    OutOfBudgetException refusal =
        catchThrowableOfType(OutOfBudgetException.class, () -> run(session, TOO_LONG));

    assertThat(refusal.isRetriable()).isFalse();
    assertThat(headroom.store().statistics().device().peakReservedBytes())
        .isLessThanOrEqualTo(BUDGET.bytes());
    assertThat(session.region().liveBytes()).isEqualTo(Models.WEIGHT_BYTES);
    assertThat(run(session, 7)).isEqualTo(stock(ENCODERS.getFirst(), 7));
    long advised = refusal.sufficientBytes().orElseThrow();
    assertThat(advised).isLessThanOrEqualTo(16 << 20);
    try (Headroom larger = runtime().deviceBudget(new ByteSize(advised)).open()) {
      OnnxSession again = OnnxSession.open(larger.newScope("models"), "again", ENCODERS.getFirst());
      ByteBuffer expected = stock(ENCODERS.getFirst(), TOO_LONG);
      assertThat(List.of(run(again, TOO_LONG), run(again, TOO_LONG))).containsOnly(expected);
    }
  }

  @Test
  void aRunThatTheHostCannotHoldEitherIsStopped() throws OrtException {
    try (Headroom tight = runtime().hostBudget(ByteSize.ofMebibytes(1)).open();
        OrtSession.RunOptions options = new OrtSession.RunOptions();
        OnnxTensor large = randomIds(TOO_LONG);
        OnnxTensor small = randomIds(3)) {
      OnnxSession session =
          OnnxSession.open(tight.newScope("models"), "model", ENCODERS.getFirst());

      assertThatThrownBy(
              () -> session.run(Map.of("ids", large), Set.of("mixed"), options, _ -> true))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("was stopped");

      assertThat(tight.store().statistics().host().peakReservedBytes())
          .isLessThanOrEqualTo(1 << 20);
      int count =
          session.run(Map.of("ids", small), Set.of("mixed"), options, OrtSession.Result::size);
      assertThat(count).isOne();
    }
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, architectures = "amd64")
  void soIsOneThatTheMachineCannotHold() throws Exception {
    OnnxSession session =
        OnnxSession.open(scope, "zeros", Models.zeros(folder.resolve("zeros.onnx")));
    try (OnnxTensor huge = ids(1L << 50);
        OnnxTensor two = ids(2)) {
      assertThatThrownBy(() -> session.run(Map.of("ids", huge)))
          .isInstanceOf(OutOfBudgetException.class)
          .hasMessageContaining("was stopped");

      try (Outputs outputs = session.run(Map.of("ids", two))) {
        assertThat((float[]) outputs.get(0).getValue()).containsExactly(0, 0);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 128})
  void weightsThatAreTooLargeAreRefused(int hostMebibytes) {
    try (Headroom tight =
        runtime()
            .deviceBudget(ByteSize.ofMebibytes(2))
            .hostBudget(ByteSize.ofMebibytes(hostMebibytes))
            .open()) {
      Scope own = tight.newScope("models");

      assertThatThrownBy(() -> OnnxSession.open(own, "model", ENCODERS.getFirst()))
          .isInstanceOfSatisfying(
              OutOfBudgetException.class,
              e -> assertThat(e.sufficientBytes().orElseThrow()).isBetween(6L << 20, 8L << 20));

      assertThat(tight.store().statistics().tensorBytes()).isZero();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void threadsShareSessionsAndOnlyWhatIsTooLargeAloneIsRefused(boolean areVirtual)
      throws Exception {
    List<OnnxSession> sessions = openAll();
    int[] lengths = {1, 200, 600, TOO_LONG};
    ByteBuffer[] expected = new ByteBuffer[4 * lengths.length];
    for (int i = 0; i < expected.length; i++) {
      expected[i] = stock(ENCODERS.get(i % 4), lengths[i / 4]);
    }
    List<Callable<Boolean>> jobs =
        new Random(1)
            .ints(120, 0, expected.length)
            .<Callable<Boolean>>mapToObj(
                i ->
                    () -> {
                      try {
                        return run(sessions.get(i % 4), lengths[i / 4]).equals(expected[i])
                            && lengths[i / 4] != TOO_LONG;
                      } catch (OutOfBudgetException e) {
                        assertThat(lengths[i / 4]).as("%s", e).isEqualTo(TOO_LONG);
                        return true;
                      }
                    })
            .toList();

    try (ExecutorService threads =
        Executors.newFixedThreadPool(
            8, areVirtual ? Thread.ofVirtual().factory() : Thread.ofPlatform().factory())) {
      for (Future<Boolean> outcome : threads.invokeAll(jobs)) {
        assertThat(outcome.get()).isTrue();
      }
    }

    assertThat(headroom.store().statistics().device().peakReservedBytes())
        .isLessThanOrEqualTo(BUDGET.bytes());
    scope.close();
    assertNothingIsHeld();
  }

  @Test
  void outputsOfEveryKindOutliveTheSession() throws Exception {
    OnnxSession session =
        OnnxSession.open(scope, "assorted", Models.assorted(folder.resolve("assorted.onnx")));
    Set<String> tensors = Set.of("words", "count", "same");
    try (OnnxTensor two = ids(1, 0);
        OnnxTensor none = ids();
        Outputs some = session.run(Map.of("ids", two), tensors);
        Outputs empty = session.run(Map.of("ids", none), tensors)) {
      assertThatThrownBy(() -> session.run(Map.of("ids", two)))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("'twice'");
      int length =
          session.run(
              Map.of("ids", two),
              Set.of("twice"),
              null,
              result -> ((OnnxSequence) result.get(0)).getInfo().length);
      assertThat(session.region().evict()).isTrue();
      session.close();

      assertThat(length).isEqualTo(2);
      assertThat((String[]) some.get("words").getValue())
          .containsExactly("one, which is too long to lie inline", "zero");
      assertThat(some.get("count").getValue()).isEqualTo(2L);
      assertThat((boolean[]) some.get("same").getValue()).containsExactly(true, true);
      assertThat(empty.get("same").getInfo().getShape()).containsExactly(0);
      assertThat(empty.get("words").getInfo().getShape()).containsExactly(0);
      assertThat(session.metadata().getProducerName()).isEqualTo("tests");
      assertThat(session.inputInfo()).containsOnlyKeys("ids");
    }
  }

  @Test
  void closingTheRuntimeEndsTheEnginesThreads() throws Exception {
    OnnxSession session =
        OnnxSession.open(
            scope, "model", ENCODERS.getFirst(), options -> options.setIntraOpNumThreads(40));
    int during = threadCount();

    headroom.close();

    assertThat(threadCount()).isLessThan(during - 30);
    assertThatThrownBy(() -> run(session, 1))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("is closed");
    session.close();
  }

  @Test
  void anEvictedSessionClosesThoughItCouldNotComeBack() throws Exception {
    OnnxSession session =
        OnnxSession.open(
            scope, "model", ENCODERS.getFirst(), options -> options.setIntraOpNumThreads(40));
    int during = threadCount();
    headroom.pool().setBudget(ByteSize.ofMebibytes(2));

    session.close();

    assertThat(threadCount()).isLessThan(during - 30);
  }

  @Test
  void oneWithStringsInABranchComesBackForTheirDestructors() throws Exception {
    OnnxSession session =
        OnnxSession.open(scope, "branching", Models.branching(folder.resolve("branching.onnx")));
    session.region().evict();
    headroom.pool().trim(new ByteSize(0));

    session.close();

    assertThat(headroom.store().statistics().bytesToDevice()).isPositive();
  }

  @Test
  void anInterruptDoesNotKeepItFromClosing() throws Exception {
    OnnxSession session =
        OnnxSession.open(
            scope,
            "branching",
            Models.branching(folder.resolve("branching.onnx")),
            options -> options.setIntraOpNumThreads(40));
    int during = threadCount();
    Thread closer = Thread.ofPlatform().daemon().unstarted(session::close);
    try (var _ =
        headroom.store().lease(headroom.device().newStream()).update(session.region()).acquire()) {
      closer.start();
      while (closer.getState() != Thread.State.TIMED_WAITING) {
        Thread.sleep(1);
      }
      closer.interrupt();
      assertThat(closer.join(Duration.ofMillis(50))).isFalse();
    }

    closer.join();
    assertThat(threadCount()).isLessThan(during - 30);
  }

  private static int threadCount() {
    return Path.of("/proc/self/task").toFile().list().length;
  }

  @Test
  void badInputLosesNothing() throws Exception {
    OnnxSession session = open(0);
    Path junk = Files.writeString(folder.resolve("junk.onnx"), "not a model");

    assertThatThrownBy(() -> OnnxSession.open(scope, "junk", junk))
        .isInstanceOf(OrtException.class)
        .hasMessageContaining("junk.onnx");
    assertThatThrownBy(() -> OnnxSession.open(scope, "absent", folder.resolve("absent.onnx")))
        .isInstanceOf(DataException.class)
        .hasMessageContaining("absent.onnx");
    try (OnnxTensor beyond = ids(Models.WORDS);
        OnnxTensor one = ids(1)) {
      assertThatThrownBy(() -> session.run(Map.of("ids", beyond))).isInstanceOf(OrtException.class);
      assertThatThrownBy(
              () ->
                  session.run(
                      Map.of("ids", one),
                      Set.of("hidden"),
                      null,
                      _ -> {
                        session.close();
                        return true;
                      }))
          .hasMessageContaining("its own run");
    }

    assertThat(run(session, 4)).isEqualTo(stock(ENCODERS.getFirst(), 4));
    session.close();
    assertNothingIsHeld();
  }
}
