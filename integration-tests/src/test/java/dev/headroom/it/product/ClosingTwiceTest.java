package dev.headroom.it.product;

import static dev.headroom.api.ElementType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Allocator;
import dev.headroom.api.BlockingDriver;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.VirtualMemory;
import dev.headroom.backend.host.Host;
import dev.headroom.checkpoint.ActivationKey;
import dev.headroom.checkpoint.ActivationStore;
import dev.headroom.checkpoint.ChainExecutor;
import dev.headroom.checkpoint.Stage;
import dev.headroom.checkpoint.StageRun;
import dev.headroom.it.support.OnnxModels;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Reactor;
import dev.headroom.micrometer.HeadroomMetrics;
import dev.headroom.onnxruntime.OnnxSession;
import dev.headroom.paging.BlockPool;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Lifetime;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.SaveFolder;
import dev.headroom.safetensors.ShardedSaveFolder;
import dev.headroom.shard.Job;
import dev.headroom.shard.ShardedStore;
import dev.headroom.shard.collectives.InProcessCollectives;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Closes one of every exported kind twice, and once more after all that owned it. */
class ClosingTwiceTest {
  private static final int SIZE = 4096;

  private final List<AutoCloseable> opened = new ArrayList<>();
  @TempDir Path folder;

  @ParameterizedTest(name = "debug mode {0}")
  @ValueSource(booleans = {false, true})
  void itIsHarmlessForEveryExportedType(boolean debugs) throws Exception {
    Headroom.Builder builder =
        Headroom.builder()
            .backend(Host.backend())
            .deviceBudget(ByteSize.ofMebibytes(8))
            .debugMemory(debugs);
    openBackendTypes(keep(Host.backend().open(0)));
    keep(builder.openGroup(1));
    Headroom headroom = keep(builder.open());
    DeviceStream stream = keep(headroom.device().newStream());
    Scope scope = keep(headroom.newScope("twice"));
    openBuffers(scope, stream);
    openTensors(scope, stream);
    openTraining(headroom, scope, stream);
    openRegions(scope, stream);
    keep(new HeadroomMetrics(headroom)).bindTo(new SimpleMeterRegistry());

    for (AutoCloseable each : opened.reversed()) {
      each.close();
      List<Long> held = held(headroom);
      assertThatCode(each::close).as("%s", each.getClass()).doesNotThrowAnyException();
      assertThat(held(headroom)).as("%s", each.getClass()).isEqualTo(held);
    }
    for (AutoCloseable each : opened) {
      assertThatCode(each::close).as("%s", each.getClass()).doesNotThrowAnyException();
    }

    assertThat(held(headroom)).containsOnly(0L);
    assertThat(exportedCloseables())
        .contains(Buffer.class, Save.class)
        .filteredOn(type -> opened.stream().noneMatch(type::isInstance))
        .as("types that were not opened, of which only programs implement the driver")
        .containsExactly(BlockingDriver.class);
  }

  private static List<Long> held(Headroom headroom) {
    return List.of(
        headroom.pool().statistics().activeBlocks(), headroom.store().statistics().tensorBytes());
  }

  private void openBackendTypes(Device device) {
    Allocator allocator = device.allocator();
    keep(device.newEvent());
    keep(keep(allocator.allocate(SIZE)).slice(0, 64));
    keep(allocator.allocatePinned(SIZE));
    keep(allocator.unifiedAllocator().orElseThrow().allocate(SIZE));
    Prerequisites.require(allocator.virtualMemory().isPresent(), "the host has no virtual memory");
    VirtualMemory virtual = allocator.virtualMemory().orElseThrow();
    keep(virtual.allocateGranule());
    keep(virtual.reserve(virtual.granuleBytes()));
  }

  private void openBuffers(Scope scope, DeviceStream stream) {
    keep(scope.share(keep(scope.buffer(SIZE, stream))));
    keep(scope.buffer(0, stream));
    keep(scope.unifiedBuffer(SIZE, stream));
    Duration limit = Duration.ofSeconds(1);
    Layout layout = Layout.solve(List.of(new Lifetime(0, 1, SIZE)), stream.device(), limit);
    keep(keep(scope.plan(layout, stream)).buffer(SIZE, stream));
    keep(keep(scope.recordPlan(limit, stream)).buffer(SIZE, stream));
    for (AllocationMode mode : AllocationMode.values()) {
      keep(keep(scope.declare(Map.of("id", 64L), mode, stream)).get("id"));
    }
    scope.adopt("adopted", UINT8, Shape.of(SIZE), keep(scope.buffer(SIZE, stream)));
  }

  private void openTensors(Scope scope, DeviceStream stream) {
    Tensor tensor = keep(scope.tensor("t", UINT8, Shape.of(SIZE)));
    keep(scope.alias("alias", tensor));
    keep(scope.fork("fork", tensor));
    keep(scope.store().lease(stream).read(keep(tensor.rows(0, 64))).scratch(64).acquire());
    keep(scope.store().leaseOnHost().read(tensor).acquire());
    BlockPool pool = keep(scope.blockPool("pool", UINT8, Shape.of(64), 2));
    keep(pool.lease(stream).append(keep(pool.newSequence()), 1).acquire());
  }

  private void openRegions(Scope scope, DeviceStream stream) throws Exception {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    OnnxSession session = keep(OnnxSession.open(scope, "session", OnnxModels.negation(folder)));
    try (OnnxTensor input = OnnxTensor.createTensor(environment, new float[1])) {
      keep(session.run(Map.of("x", input)));
    }
    keep(scope.store().lease(stream).update(keep(scope.region("region"))).acquire());
  }

  private void openTraining(Headroom headroom, Scope scope, DeviceStream stream) {
    keep(ChainExecutor.builder(headroom, stream, List.of(new NeverRun())).open());
    ActivationStore activations = keep(ActivationStore.builder(headroom).open());
    ActivationKey key = ActivationKey.of(0, 0);
    keep(activations.save(key, activations.tensor(key, UINT8, Shape.of(SIZE))));

    Map<String, Tensor> weights = Map.of("w", scope.tensor("w", UINT8, Shape.of(SIZE)));
    Path saved = folder.resolve("saved");
    keep(SaveFolder.reserve(saved, Map.of(), SIZE))
        .save(scope.store(), 1, weights, Map.of(), Map.of());
    keep(Save.open(saved));
    keep(Safetensors.list(saved));

    keep(new InProcessCollectives().connect(1).getFirst());
    ShardedStore sharded =
        keep(ShardedStore.builder(headroom, keep(keep(Job.join(1)).ranks().getFirst())).open());
    keep(
        sharded
            .lease(stream)
            .read(keep(sharded.tensor(scope, "s", UINT8, Shape.of(64))))
            .acquire());
    keep(ShardedSaveFolder.reserve(folder.resolve("sharded"), sharded, Map.of(), SIZE));
  }

  private <T extends AutoCloseable> T keep(T closeable) {
    opened.add(closeable);
    return closeable;
  }

  private record NeverRun() implements Stage {
    @Override
    public String name() {
      return "never run";
    }

    @Override
    public Tensor forward(StageRun run) {
      throw new AssertionError();
    }

    @Override
    public Tensor backward(StageRun run) {
      throw new AssertionError();
    }
  }

  /** TornadoVM's are left to that module's tests, which have its SDK. */
  private static List<Class<?>> exportedCloseables() throws IOException, ClassNotFoundException {
    Path[] jars =
        Reactor.modules().stream()
            .filter(module -> Files.exists(module.resolve("src/main/java/module-info.java")))
            .filter(module -> !module.endsWith("backend-tornado"))
            .map(Reactor::jarOf)
            .toArray(Path[]::new);
    List<Class<?>> types = new ArrayList<>();
    for (ModuleReference module : ModuleFinder.of(jars).findAll()) {
      for (String name : exportedClassNames(module)) {
        Class<?> type = Class.forName(name, false, ClosingTwiceTest.class.getClassLoader());
        if (AutoCloseable.class.isAssignableFrom(type) && Modifier.isPublic(type.getModifiers())) {
          types.add(type);
        }
      }
    }
    return types;
  }

  private static List<String> exportedClassNames(ModuleReference module) throws IOException {
    List<String> packages =
        module.descriptor().exports().stream()
            .filter(export -> !export.isQualified())
            .map(export -> export.source())
            .toList();
    try (ModuleReader reader = module.open();
        Stream<String> files = reader.list()) {
      return files
          .filter(file -> file.endsWith(".class"))
          .map(file -> file.replaceFirst("\\.class$", "").replace('/', '.'))
          .filter(name -> packages.contains(name.replaceFirst("\\.[^.]*$", "")))
          .toList();
    }
  }
}
