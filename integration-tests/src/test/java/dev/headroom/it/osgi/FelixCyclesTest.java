package dev.headroom.it.osgi;

import static dev.headroom.it.osgi.Container.eventually;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.cuda.StandInDriver;
import dev.headroom.it.osgi.launch.InFelix;
import dev.headroom.it.osgi.launch.Log;
import dev.headroom.it.support.Run;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleException;

/**
 * Each backend's bundle is updated and refreshed again and again, while another bundle keeps its
 * tensors and a third runs a kernel over them. Each check for leftovers is also seen to find some.
 */
@Tag(StandInDriver.TAG)
@ExtendWith(InFelix.class)
@Tag("long")
class FelixCyclesTest {
  private static final int CYCLES = 20;
  private static final int TENSORS = 12;
  private static final int ELEMENTS = Container.TENSOR_BYTES / Integer.BYTES;
  private static final int CL_CONTEXT_REFERENCE_COUNT = 0x1080;

  /** Given what a kernel's bundle returned, tells how much of that cycle's device is still held. */
  private interface Gauge extends Function<Object, LongSupplier> {}

  @Test
  void theHostBackendLeavesNothingBehind() throws Throwable {
    cycle(
        "host",
        "HostConsumer",
        "",
        memory -> () -> ((MemorySegment) memory).scope().isAlive() ? 1 : 0);
  }

  @Test
  void theOpenClBackendLeavesNothingBehind() throws Throwable {
    Run.requireBackend("opencl");
    SymbolLookup library = SymbolLookup.libraryLookup("libOpenCL.so.1", Arena.global());
    List<Object> contexts = new ArrayList<>();
    // Every buffer and queue holds a reference to its context, as does this test.
    cycle(
        "opencl",
        "OpenClConsumer",
        ",org.jocl",
        context -> {
          contexts.add(context);
          return () -> {
            MemorySegment count = Arena.ofAuto().allocate(JAVA_INT);
            call(library, "clGetContextInfo", context, CL_CONTEXT_REFERENCE_COUNT, 4L, count, 0L);
            return count.get(JAVA_INT, 0) - 1L;
          };
        });
    contexts.forEach(context -> call(library, "clReleaseContext", context));
  }

  @Test
  void theCudaBackendLeavesNothingBehind() throws Throwable {
    SymbolLookup libc = Linker.nativeLinker().defaultLookup();
    MemorySegment interpret = Arena.ofAuto().allocateFrom("STAND_IN_INTERPRET");
    try (StandInDriver driver = StandInDriver.load()) {
      // A context takes its leaks along when it goes, so this one is held throughout.
      assertThat(driver.status("cuDevicePrimaryCtxRetain", Arena.ofAuto().allocate(ADDRESS), 0))
          .isZero();
      LongSupplier held =
          () -> driver.liveBytes(0) + driver.livePinnedBytes() + driver.liveHandles();
      long before = held.getAsLong();
      call(libc, "setenv", interpret, interpret, 1);
      try {
        cycle("cuda", "CudaConsumer", ",jcuda,jcuda.driver", _ -> () -> held.getAsLong() - before);
      } finally {
        call(libc, "unsetenv", interpret);
        assertThat(driver.status("cuDevicePrimaryCtxRelease_v2", 0)).isZero();
      }
    }
  }

  private static void cycle(String name, String consumerClass, String binding, Gauge gauge)
      throws Throwable {
    Set<Thread> threadsBefore = Thread.getAllStackTraces().keySet();
    String backendPackage = "dev.headroom.backend." + name;
    Bundle backend = Container.start(backendPackage);
    String imports = "dev.headroom,dev.headroom.api,dev.headroom.store," + backendPackage + binding;
    Bundle consumer = Container.startOwn(name, Map.of("Import-Package", imports), Map.of());
    Container.configure("backend=" + name);
    Scope scope = Container.scope();
    int[] expected = IntStream.range(0, TENSORS * ELEMENTS).toArray();
    List<Tensor> tensors = new ArrayList<>();
    for (int i = 0; i < TENSORS; i++) {
      tensors.add(scope.tensor("x" + i, ElementType.INT32, Shape.of(ELEMENTS)));
      scope.store().copyIn(Source.of(part(expected, i)), tensors.get(i)).join();
    }
    List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
    List<Object> keptOnPurpose = new ArrayList<>(List.of(Container.headroom().device()));

    for (int cycle = 0; cycle < CYCLES; cycle++) {
      loaders.add(Container.loaderOf(backend));
      loaders.add(Container.loaderOf(consumer));
      replace(backend, gauge.apply(runKernel(consumer, consumerClass, tensors)));
      if (cycle % 5 == 0) {
        // While it is active, so that the framework stops and starts it and its consumer.
        loaders.add(Container.loaderOf(backend));
        Container.updateAndRefresh(backend);
      }

      Arrays.setAll(expected, i -> 3 * expected[i] + 1);
      for (int i = 0; i < TENSORS; i++) {
        int[] found = new int[ELEMENTS];
        scope.store().copyOut(tensors.get(i), Sink.of(found)).join();
        assertThat(Arrays.mismatch(found, part(expected, i))).isEqualTo(-1);
      }
    }

    eventually(() -> assertThat(survivors(loaders)).containsExactly(0));
    assertThat(keptOnPurpose).hasSize(1);
    keptOnPurpose.clear();
    eventually(() -> assertThat(survivors(loaders)).isEmpty());
    assertThat(Log.lines()).noneMatch(line -> line.startsWith("SEVERE"));
    LongSupplier held = gauge.apply(runKernel(consumer, consumerClass, tensors));
    assertThat(threadsSince(threadsBefore)).anyMatch(thread -> thread.startsWith("headroom-"));
    Container.start("dev.headroom.osgi").stop();
    eventually(() -> assertThat(threadsSince(threadsBefore)).isEmpty());
    eventually(() -> assertThat(held.getAsLong()).as("held at the end").isZero());
  }

  private static void replace(Bundle backend, LongSupplier held) throws BundleException {
    assertThat(held.getAsLong()).as("held while the backend runs").isPositive();
    backend.stop();
    eventually(() -> assertThat(held.getAsLong()).as("held after the backend left").isZero());
    Container.updateAndRefresh(backend);
    backend.start();
  }

  /** The tensors are three times the device budget, and more than the host's holds besides. */
  private static Object runKernel(Bundle consumer, String className, List<Tensor> tensors)
      throws Throwable {
    Headroom headroom = Container.service(consumer.getBundleContext(), Headroom.class);
    try (DeviceStream stream = headroom.device().newStream()) {
      Object result =
          consumer
              .loadClass(consumer.getSymbolicName() + "." + className)
              .getMethod("advance", Headroom.class, DeviceStream.class, List.class)
              .invoke(null, headroom, stream, tensors);
      var statistics = headroom.store().statistics();
      assertThat(statistics.device().evictions()).isGreaterThanOrEqualTo(TENSORS - 4);
      assertThat(statistics.device().peakReservedBytes()).isLessThanOrEqualTo(512 << 10);
      assertThat(statistics.bytesFromDisk()).isPositive();
      return result;
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  private static int[] part(int[] all, int tensor) {
    return Arrays.copyOfRange(all, tensor * ELEMENTS, (tensor + 1) * ELEMENTS);
  }

  private static List<Integer> survivors(List<WeakReference<ClassLoader>> loaders) {
    System.gc();
    return IntStream.range(0, loaders.size())
        .filter(i -> !loaders.get(i).refersTo(null))
        .boxed()
        .toList();
  }

  /** The JDK's and the framework's own threads start when they are first needed, and stay. */
  private static List<String> threadsSince(Set<Thread> before) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !before.contains(thread))
        .map(Thread::getName)
        .filter(name -> !name.matches("(ForkJoinPool|VirtualThread|Felix|CM |Common-Cleaner).*"))
        .toList();
  }

  private static void call(SymbolLookup library, String function, Object... arguments) {
    MemoryLayout[] layouts =
        Arrays.stream(arguments)
            .map(
                each ->
                    each instanceof Integer ? JAVA_INT : each instanceof Long ? JAVA_LONG : ADDRESS)
            .toArray(MemoryLayout[]::new);
    Object status;
    try {
      status =
          Linker.nativeLinker()
              .downcallHandle(
                  library.findOrThrow(function), FunctionDescriptor.of(JAVA_INT, layouts))
              .invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new AssertionError(function, e);
    }
    assertThat(status).as(function).isEqualTo(0);
  }
}
