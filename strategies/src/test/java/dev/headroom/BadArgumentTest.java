package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.headroom.api.Budget;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.checkpoint.ActivationKey;
import dev.headroom.checkpoint.ActivationStore;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.ChainExecutor;
import dev.headroom.codec.Codec;
import dev.headroom.codec.internal.Float16Codec;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Pool;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Region;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.WritableSource;
import dev.headroom.telemetry.Diagnostics;
import dev.headroom.topology.CopyOptions;
import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class BadArgumentTest {
  @AutoClose private final Headroom headroom = builder().open();
  @AutoClose private final Headroom other = builder().open();
  private final Scope scope = headroom.newScope("scope");
  private final DeviceStream stream = headroom.device().newStream();
  private final Tensor tensor = scope.tensor("tensor", ElementType.UINT8, Shape.of(1));
  private final Map<Class<?>, Object> samples = new HashMap<>();
  private final List<String> lenient = new ArrayList<>();

  private static Headroom.Builder builder() {
    return Headroom.builder().backend("host").deviceBudget(ByteSize.ofMebibytes(4));
  }

  /** Gives null for each argument of each method in turn, and something valid for the others. */
  @Test
  void everyNullIsRefusedAtOnce(@TempDir Path folder) throws IOException {
    samples.put(long.class, 1L);
    samples.put(int.class, 1);
    samples.put(double.class, 1.0);
    samples.put(boolean.class, true);
    samples.put(String.class, "name");
    samples.put(List.class, List.of());
    samples.put(Map.class, Map.of());
    samples.put(Duration.class, Duration.ofSeconds(1));
    samples.put(ByteSize.class, ByteSize.ofMebibytes(1));
    samples.put(Budget.class, ByteSize.ofMebibytes(1));
    samples.put(Headroom.class, other);
    samples.put(DeviceStream.class, stream);
    samples.put(Tensor.class, tensor);
    samples.put(Buffer.class, scope.buffer(1, stream));
    samples.put(ElementType.class, ElementType.UINT8);
    samples.put(Shape.class, Shape.of(1));
    samples.put(Source.class, Source.of(new byte[1]));
    samples.put(
        WritableSource.class,
        WritableSource.ofFile(Files.write(folder.resolve("file"), new byte[1]), 0, 1));
    samples.put(Sink.class, Sink.of(new byte[1]));
    samples.put(AllocationMode.class, AllocationMode.LAZY);
    samples.put(Layout.class, Layout.solve(List.of(), headroom.device(), Duration.ofSeconds(1)));
    samples.put(ActivationKey.class, ActivationKey.of("key"));

    check(Headroom.Builder.class, builder());
    check(Headroom.class, headroom);
    check(Scope.class, scope);
    check(Pool.class, headroom.pool());
    if (OS.LINUX.isCurrentOs()) {
      check(Region.class, scope.region("region"));
    }
    try (Lease lease = headroom.store().lease(stream).read(tensor).acquire()) {
      samples.put(Lease.class, lease);
      check(Store.class, headroom.store());
    }
    check(Diagnostics.class, headroom.diagnostics());
    check(LeaseRequest.class, headroom.store().lease(stream));
    check(TensorOptions.class, TensorOptions.defaults());
    check(CopyOptions.class, CopyOptions.defaults());
    check(Chain.Builder.class, Chain.builder());
    check(ChainExecutor.class, null);
    check(ChainExecutor.Builder.class, ChainExecutor.builder(headroom, stream, List.of()));
    check(ActivationStore.Builder.class, ActivationStore.builder(headroom));
    try (ActivationStore activations = ActivationStore.builder(headroom).open()) {
      check(ActivationStore.class, activations);
    }

    assertThat(lenient).isEmpty();
    assertThat(scope.tensors()).containsExactly(tensor);
    assertThat(scope.statistics().activeBlocks()).isOne();
  }

  @Test
  void leasingATensorThatAMapLacksHintsAtItsName() {
    Map<String, Tensor> weights = Map.of("tensor", tensor);
    assertThatThrownBy(() -> headroom.store().lease(stream).read(weights.get("tnesor")))
        .isInstanceOf(NullPointerException.class)
        .hasMessageContaining("check the name");
  }

  @Test
  void aLookupThatWouldHideAnAddedCodecIsRefused() {
    Codec codec = new Float16Codec();
    assertThatThrownBy(() -> builder().addCodec(codec).codecLookup(_ -> codec).open())
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("would hide the added codecs");
  }

  @Test
  void aNegativeGracePeriodLeavesTheScopeOpen() {
    assertThatThrownBy(() -> scope.abort(Duration.ofSeconds(-1)))
        .isInstanceOf(IllegalArgumentException.class);
    assertThat(scope.tensors()).containsExactly(tensor);
  }

  /** With no target, it checks the static methods alone. */
  private void check(Class<?> type, Object target) {
    for (Method method : type.getDeclaredMethods()) {
      int modifiers = method.getModifiers();
      if (!Modifier.isPublic(modifiers) || (target == null && !Modifier.isStatic(modifiers))) {
        continue;
      }
      Class<?>[] types = method.getParameterTypes();
      for (int i = 0; i < types.length; i++) {
        if (!types[i].isPrimitive()) {
          Object[] arguments = Arrays.stream(types).map(samples::get).toArray();
          arguments[i] = null;
          assertThat(arguments).as("%s", method).containsOnlyOnce((Object) null);
          Throwable outcome =
              Optional.ofNullable(catchThrowable(() -> method.invoke(target, arguments)))
                  .map(Throwable::getCause)
                  .orElse(null);
          if (!(outcome instanceof NullPointerException)) {
            lenient.add(
                "%s.%s, argument %d: %s".formatted(type.getName(), method.getName(), i, outcome));
          }
        }
      }
    }
  }
}
