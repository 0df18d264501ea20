package dev.headroom.it.osgi;

import static dev.headroom.it.osgi.Container.HOST;
import static dev.headroom.it.osgi.Container.TENSOR_BYTES;
import static dev.headroom.it.osgi.Container.assertFilledFrom;
import static dev.headroom.it.osgi.Container.assertFilledOnDeviceFrom;
import static dev.headroom.it.osgi.Container.awaitLog;
import static dev.headroom.it.osgi.Container.configure;
import static dev.headroom.it.osgi.Container.eventually;
import static dev.headroom.it.osgi.Container.filledTensors;
import static dev.headroom.it.osgi.Container.headroom;
import static dev.headroom.it.osgi.Container.offer;
import static dev.headroom.it.osgi.Container.scope;
import static dev.headroom.it.osgi.Container.start;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.InstanceOfAssertFactories.STRING;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.osgi.launch.InFelix;
import dev.headroom.it.osgi.launch.Log;
import dev.headroom.it.support.OnnxModels;
import dev.headroom.it.support.Run;
import dev.headroom.store.HostLease;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;

/** Bundles that come and go under a running consumer. */
@ExtendWith(InFelix.class)
@Tag("long")
class FelixLifecycleTest {
  @Test
  void aBackendMayArriveLate() throws Exception {
    configure("backend=host");
    awaitLog("There is no backend named 'host'. Start its bundle");
    Scope scope = scope();
    Tensor early = scope.tensor("early", ElementType.UINT8, Shape.of(TENSOR_BYTES));
    try (HostLease lease = scope.store().leaseOnHost().write(early).acquire()) {
      lease.segment(early).fill((byte) 7);
    }
    assertThat(offer()).isNull();

    start(HOST);

    assertThat(offer().getProperty("backend")).isEqualTo("host");
    assertFilledOnDeviceFrom(7, scope, List.of(early));
  }

  @Test
  void aBundleUsesEveryFormatAndEveryKindOfMemory(@TempDir Path folder) throws Exception {
    start(HOST);
    start("com.google.gson");
    List<String> packages = new ArrayList<>();
    for (String format : List.of("npy", "gguf", "safetensors", "tokenizer")) {
      packages.add(start("dev.headroom." + format).getSymbolicName());
    }
    packages.add("dev.headroom,dev.headroom.api,dev.headroom.paging,dev.headroom.store");
    configure();
    Bundle bundle =
        Container.startOwn("tour", Map.of("Import-Package", String.join(",", packages)), Map.of());
    Class<?> tour = bundle.loadClass(bundle.getSymbolicName() + ".Tour");

    Object seen =
        tour.getMethod("run", Headroom.class, Path.class, Path.class)
            .invoke(null, headroom(), Run.LLAMAS, folder);

    assertThat(seen).isEqualTo(tour.getField("EXPECTED").get(null));
  }

  @Test
  void aBundleRunsOnnxRuntimeInARegion(@TempDir Path folder) throws Exception {
    start(HOST);
    start("dev.headroom.onnxruntime");
    configure("device-budget=4MiB");
    Bundle bundle =
        Container.startOwn(
            "onnx",
            Map.of("Import-Package", "ai.onnxruntime,dev.headroom,dev.headroom.onnxruntime"),
            Map.of());

    Object negated =
        bundle
            .loadClass(bundle.getSymbolicName() + ".Negation")
            .getMethod("run", Scope.class, Path.class, float[].class)
            .invoke(null, scope(), OnnxModels.negation(folder), new float[] {1, -2});

    assertThat((float[]) negated).containsExactly(-1, 2);
    assertThat(headroom().store().statistics().device().peakReservedBytes()).isEqualTo(2 << 20);
  }

  @Test
  void tensorsCanBeReadWhileTheBackendIsAwayAndWorkWhenItReturns() throws Exception {
    Bundle backend = start(HOST);
    configure();
    Scope scope = scope();
    List<Tensor> tensors = filledTensors(scope, 12);
    Headroom old = headroom();
    DeviceStream stream = old.device().newStream();

    backend.stop();

    assertThat(offer()).isNull();
    assertThatThrownBy(() -> old.store().lease(stream))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("takes no new work");
    assertThat(old.store().statistics().device().reservedBytes()).isZero();
    assertFilledFrom(1, scope, tensors);

    backend.start();

    assertThat(scope()).isSameAs(scope);
    assertFilledOnDeviceFrom(1, scope, tensors);
    assertThat(Log.lines()).singleElement(STRING).startsWith("INFO").endsWith("'host' is back");
  }

  @Test
  void tensorsWithNoRoomBelowTheDeviceStayReadableUntilTheBackendReturns() throws Exception {
    Bundle backend = start(HOST);
    List<Tensor> tensors = strand(backend);

    backend.start();

    assertFilledOnDeviceFrom(1, scope(), tensors);
    assertThat(headroom().store().statistics().disk().peakReservedBytes()).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host-budget=1MiB", "disk-budget=1MiB"})
  void tensorsWithNoRoomMoveOnceABudgetIsRaised(String raised) throws Exception {
    List<Tensor> tensors = strand(start(HOST));
    Store old = scope().store();

    configure("host-budget=256KiB", "disk-budget=0", raised);

    eventually(() -> assertThat(old.statistics().host().reservedBytes()).isZero());
    assertThat(old.statistics().device().reservedBytes()).isZero();
    assertFilledFrom(1, scope(), tensors);
  }

  @Test
  void tensorsWithNoRoomMoveOnceEnoughAreClosed() throws Exception {
    List<Tensor> tensors = strand(start(HOST));
    Store old = scope().store();

    tensors.subList(1, 4).forEach(Tensor::close);

    eventually(() -> assertThat(old.statistics().host().reservedBytes()).isZero());
    assertThat(scope().store().statistics().host().budgetBytes()).isEqualTo(256 << 10);
    assertThat(scope().store().statistics().disk().budgetBytes()).isZero();
    assertFilledFrom(1, scope(), tensors.subList(0, 1));
  }

  @Test
  void tensorsWithNoRoomOutliveTheirConfigurationAndWorkWhenItReturns() throws Exception {
    start(HOST);
    configure("host-budget=256KiB", "disk-budget=0");
    Scope scope = scope();
    List<Tensor> tensors = filledTensors(scope, 4);

    Container.admin().getConfiguration("dev.headroom", "?").delete();

    awaitLog("The tensors stay in the old runtime");
    assertFilledFrom(1, scope, tensors);
    configure("host-budget=256KiB", "disk-budget=0");
    assertFilledOnDeviceFrom(1, scope, tensors);
  }

  /** Takes the backend away from more tensors than the host and the disk may hold. */
  private static List<Tensor> strand(Bundle backend) throws Exception {
    configure("host-budget=256KiB", "disk-budget=0");
    List<Tensor> tensors = filledTensors(scope(), 4);
    Headroom old = headroom();
    DeviceStream stream = old.device().newStream();

    backend.stop();
    Container.updateAndRefresh(backend);

    awaitLog("The tensors stay in the old runtime", "host-budget or disk-budget is raised");
    assertThat(offer()).isNull();
    assertThat(scope().store()).isSameAs(old.store());
    assertThatThrownBy(() -> old.store().lease(stream))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("host-budget or disk-budget is raised");
    assertFilledFrom(1, scope(), tensors);
    assertThat(old.store().statistics().disk().peakReservedBytes()).isZero();
    return tensors;
  }

  @Test
  void budgetsCanChangeWhileTheBackendIsAway() throws Exception {
    Bundle backend = start(HOST);
    configure();
    List<Tensor> tensors = filledTensors(scope(), 2);
    backend.stop();

    configure("host-budget=2MiB");

    eventually(
        () -> assertThat(scope().store().statistics().host().budgetBytes()).isEqualTo(2 << 20));
    eventually(() -> assertFilledFrom(1, scope(), tensors));
  }

  @Test
  void tensorsThatCannotMoveStayReadableAndMoveLater(@TempDir Path folder) throws Exception {
    Bundle backend = start(HOST);
    Path spills = folder.resolve("spills");
    configure("spill-folder=" + spills);
    Scope scope = scope();
    List<Tensor> tensors = filledTensors(scope, 2);
    Files.deleteIfExists(spills);
    Files.writeString(spills, "a file in the folder's way");

    backend.stop();
    Container.updateAndRefresh(backend);

    awaitLog("Cannot spill to", "The tensors stay in the old runtime");
    assertFilledFrom(1, scope, tensors);
    Files.delete(spills);
    backend.start();
    assertFilledOnDeviceFrom(1, scope, tensors);
  }

  @Test
  void stoppingABackendWaitsForAnOpenLease() throws Exception {
    Bundle backend = start(HOST);
    configure("drain-limit=1min");
    List<Tensor> tensors = filledTensors(scope(), 2);
    Headroom old = headroom();
    DeviceStream stream = old.device().newStream();
    Lease lease = old.store().lease(stream).write(tensors.getFirst()).acquire();

    CompletableFuture<Void> stopped = new CompletableFuture<>();
    Thread.ofPlatform()
        .start(
            () -> {
              try {
                backend.stop();
                stopped.complete(null);
              } catch (Exception e) {
                stopped.completeExceptionally(e);
              }
            });
    eventually(
        () ->
            assertThatThrownBy(
                    () -> old.store().lease(stream).read(tensors.getLast()).acquire().close())
                .isInstanceOf(BackendUnavailableException.class));
    Container.fill(lease, tensors.getFirst(), 9);
    assertThat(stopped).isNotDone();
    lease.close();
    stopped.join();

    assertThat(stream.isClosed()).isTrue();
    assertFilledFrom(9, scope(), List.of(tensors.getFirst()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "opencl"})
  void aLeaseThatOutstaysTheLimitAndARefreshLosesNothing(String name) throws Exception {
    Run.requireBackend(name);
    Bundle backend = start("dev.headroom.backend." + name);
    configure("backend=" + name, "drain-limit=50ms");
    Scope scope = scope();
    List<Tensor> tensors = filledTensors(scope, 3);
    WeakReference<ClassLoader> oldLoader = Container.loaderOf(backend);

    outstay(backend, scope, tensors);

    assertFilledOnDeviceFrom(9, scope, tensors.subList(0, 1));
    assertFilledOnDeviceFrom(2, scope, tensors.subList(1, 3));
    assertThat(Log.lines()).noneMatch(line -> line.startsWith("SEVERE"));
    assertCollected(oldLoader);
  }

  private static void outstay(Bundle backend, Scope scope, List<Tensor> tensors) throws Exception {
    Headroom old = headroom();
    DeviceStream stream = old.device().newStream();
    Lease lease = old.store().lease(stream).write(tensors.getFirst()).acquire();
    Buffer buffer = scope.buffer(1024, stream);

    Container.updateAndRefresh(backend);

    awaitLog("WARNING", "the drain limit has passed", "scope 'dev.headroom.it.osgi'");
    assertThat(old.store().statistics().device().count()).isEqualTo(1);
    assertThatThrownBy(() -> Container.fillFrom(0, tensors.subList(1, 2)))
        .isInstanceOf(BackendUnavailableException.class)
        .hasMessageContaining("Close its leases and buffers");
    Container.fill(lease, tensors.getFirst(), 9);
    lease.close();
    buffer.close();
    eventually(() -> assertThat(stream.isClosed()).isTrue());
    eventually(() -> assertThat(old.store().statistics().host().reservedBytes()).isZero());
  }

  @Test
  void eachBundleHasItsOwnScopeUntilItStopsEvenWithALeaseOpen() throws Exception {
    start(HOST);
    configure("drain-limit=50ms");
    List<Tensor> ours = filledTensors(scope(), 1);
    Bundle other = Container.startOwn("plugin", Map.of("Import-Package", "dev.headroom"), Map.of());
    BundleContext theirs = other.getBundleContext();
    Scope scope = Container.service(theirs, Scope.class);
    Tensor leased = filledTensors(scope, 1).getFirst();
    Headroom view = Container.service(theirs, Headroom.class);
    DeviceStream stream = view.device().newStream();
    Scope further = view.newScope("further");
    further.buffer(1024, stream);
    // Whichever scope goes first uses up the grace, and the other must go all the same.
    var _ = view.store().lease(stream).update(filledTensors(further, 1)).acquire();
    Lease lease = view.store().lease(stream).update(leased).acquire();
    view.newScopeWithTotalLimit("limited", new ByteSize(1))
        .tensor("one", ElementType.UINT8, Shape.of(1));
    view.close();
    theirs.ungetService(theirs.getServiceReference(Scope.class));
    assertThat(Container.service(theirs, Scope.class)).isSameAs(scope).isNotSameAs(scope());

    other.stop();

    awaitLog("Closing a lease on 't0'");
    assertThat(headroom().pool().statistics().liveBytes()).isEqualTo(TENSOR_BYTES);
    assertThat(headroom().store().tensors()).isEqualTo(ours);
    assertThatThrownBy(() -> lease.memory(leased)).hasMessage("The lease is closed");
    assertThatThrownBy(() -> view.newScope("late")).hasMessageContaining("bundle has stopped");
    other.start();
    assertThat(Container.service(other.getBundleContext(), Scope.class).tensors()).isEmpty();
  }

  @Test
  void aCodecMayComeAndGoAndOnlyDisturbsARuntimeThatUsedIt() throws Exception {
    start(HOST);
    configure();
    Object undisturbed = serviceId();
    start("com.github.luben.zstd-jni");
    Bundle zstd = start("dev.headroom.zstd");
    Container.updateAndRefresh(zstd);
    assertThat(serviceId()).isEqualTo(undisturbed);
    TensorOptions encoded = TensorOptions.defaults().withCodec("lossless");
    List<Tensor> tensors = filledTensors(scope().with(encoded), 6);
    eventually(() -> assertThat(hostCompression()).isLessThan(0.9));
    WeakReference<ClassLoader> oldLoader = Container.loaderOf(zstd);

    zstd.uninstall();
    Container.refresh(zstd);

    assertFilledOnDeviceFrom(1, scope(), tensors);
    assertThat(hostCompression()).isEqualTo(1);
    assertThatThrownBy(() -> scope().with(encoded))
        .hasMessageContaining("no codec named 'lossless'")
        .hasMessageContaining("bfloat16, float16, int8");

    assertCollected(oldLoader);
  }

  private static Object serviceId() {
    eventually(() -> assertThat(offer()).isNotNull());
    return offer().getProperty("service.id");
  }

  private static double hostCompression() {
    return headroom().store().statistics().host().compressionRatio();
  }

  @Test
  void aPolicyThatLeavesTakesTheServiceAlongButNoTensor() throws Exception {
    start(HOST);
    Bundle plugin = FelixConfigurationTest.startPlugin();
    configure("eviction=clueless", "placement=paged");
    List<Tensor> tensors = filledTensors(scope(), 6);
    WeakReference<ClassLoader> oldLoader = Container.loaderOf(plugin);

    plugin.stop();
    Container.refresh(plugin);

    assertThat(offer()).isNull();
    assertCollected(oldLoader);
    plugin.start();
    assertFilledOnDeviceFrom(1, scope(), tensors);
  }

  @Test
  void stoppingTheExtensionFreesNothingUnderAnOpenLease() throws Exception {
    start(HOST);
    configure("drain-limit=50ms");
    Tensor tensor = filledTensors(scope(), 1).getFirst();
    Headroom old = headroom();
    DeviceStream stream = old.device().newStream();
    Lease lease = old.store().lease(stream).write(tensor).acquire();

    Container.updateAndRefresh(start("dev.headroom.osgi"));

    Container.fill(lease, tensor, 1);
    stream.synchronize();
    lease.close();
    eventually(() -> assertThat(stream.isClosed()).isTrue());
    assertThat(old.store().contains(tensor)).isFalse();
    assertFilledOnDeviceFrom(1, scope(), filledTensors(scope(), 6));
  }

  private static void assertCollected(WeakReference<ClassLoader> loader) {
    eventually(
        () -> {
          System.gc();
          assertThat(loader.refersTo(null)).as("the old class loader is gone").isTrue();
        });
  }
}
