package com.example.plugin;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.conformance.Check;
import dev.headroom.conformance.Conformance;
import dev.headroom.conformance.Level;
import dev.headroom.conformance.Result;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

class PluginTest {
  @TestFactory
  Stream<DynamicTest> theBackendConforms() {
    return Conformance.checks(Level.QUICK).stream()
        .map(check -> dynamicTest(check.name(), () -> pass(check)));
  }

  private static void pass(Check check) {
    Result result = check.run(new HeapBackend(), 0);
    assumeTrue(result.status() != Result.Status.SKIPPED, result.detail());
    assertEquals(Result.Status.PASSED, result.status(), result.detail());
  }

  @Test
  void thePolicyIsFoundByNameAndRepeatsAllButTheLastStage() {
    Chain chain =
        Chain.builder().stage("a", 1, 8, 64).stage("b", 1, 8, 64).stage("c", 1, 8, 64).build();
    CheckpointPolicy policy = CheckpointPolicy.named("outputs-only");
    assertEquals(2, Schedule.plan(policy, chain, new ByteSize(100)).recomputedStages());
  }

  @Test
  void theBackendAndTheCodecAreFoundByName() {
    int[] values = IntStream.range(0, 1 << 20).map(i -> i / 1000).toArray();
    Headroom.Builder builder = Headroom.builder().backend("heap").codec("deflate");
    try (Headroom headroom = builder.deviceBudget(ByteSize.parse("1MiB")).open()) {
      Shape shape = Shape.of(8, values.length / 8);
      Tensor data =
          headroom.newScope("test").tensor("data", ElementType.INT32, shape, Source.of(values));
      DeviceStream stream = headroom.device().newStream();
      for (int row = 0; row < 8; row++) {
        try (Lease _ = headroom.store().lease(stream).update(data.rows(row, 1)).acquire()) {
          // A kernel would run here. The next rows push this one out through the codec.
        }
      }
      int[] after = new int[values.length];
      headroom.store().copyOut(data, Sink.of(after)).join();
      assertArrayEquals(values, after);
      assertTrue(headroom.store().statistics().host().compressionRatio() < 0.5);
    }
  }
}
