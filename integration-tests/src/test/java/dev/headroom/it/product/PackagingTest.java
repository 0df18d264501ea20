package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.luben.zstd.Zstd;
import com.google.gson.Gson;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.backend.host.Host;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.codec.Codec;
import dev.headroom.conformance.Conformance;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.mpi.MpiCollectives;
import dev.headroom.safetensors.Safetensors;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import org.apache.felix.framework.FrameworkFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.osgi.framework.Bundle;
import org.osgi.framework.launch.Framework;

/** Every library jar is a named module and an OSGi bundle. */
class PackagingTest {
  private List<Path> libraries;

  @BeforeEach
  void findJars() {
    Class<?> zstdCodec =
        ServiceLoader.load(Codec.class).stream()
            .filter(each -> each.get().name().equals("lossless"))
            .findFirst()
            .orElseThrow()
            .type();
    libraries =
        Stream.of(
                Backend.class,
                Host.class,
                OpenCl.class,
                Cuda.class,
                Headroom.class,
                Safetensors.class,
                zstdCodec,
                MpiCollectives.class,
                Conformance.class)
            .map(PackagingTest::jarOf)
            .toList();
    Prerequisites.require(
        libraries.stream().allMatch(Files::isRegularFile), "jars exist from the package phase on");
  }

  @Test
  void eachIsANamedModuleThatExportsNoInternals() {
    List<ModuleDescriptor> modules =
        ModuleFinder.of(libraries.toArray(Path[]::new)).findAll().stream()
            .map(found -> found.descriptor())
            .toList();
    assertThat(modules).hasSameSizeAs(libraries).noneMatch(ModuleDescriptor::isAutomatic);
    assertThat(modules)
        .flatMap(ModuleDescriptor::exports)
        .map(ModuleDescriptor.Exports::source)
        .noneMatch(name -> name.contains("internal"));
  }

  @Test
  void allResolveInFelixAndARuntimeOpensThere(@TempDir Path storage) throws Exception {
    Framework felix =
        new FrameworkFactory()
            .newFramework(Map.of("org.osgi.framework.storage", storage.toString()));
    felix.start();
    try {
      Map<String, Bundle> bundles = new HashMap<>();
      for (Path jar :
          Stream.concat(
                  libraries.stream(),
                  Stream.of(Caffeine.class, Gson.class, Zstd.class).map(PackagingTest::jarOf))
              .toList()) {
        Bundle bundle = felix.getBundleContext().installBundle(jar.toUri().toString());
        bundles.put(bundle.getSymbolicName(), bundle);
      }
      for (Bundle bundle : bundles.values()) {
        bundle.start();
      }
      Bundle runtime = bundles.get("dev.headroom");
      Class<?> builderType = runtime.loadClass(Headroom.Builder.class.getName());
      Object builder =
          runtime.loadClass(Headroom.class.getName()).getMethod("builder").invoke(null);
      Object host =
          bundles
              .get("dev.headroom.backend.host")
              .loadClass(Host.class.getName())
              .getMethod("backend")
              .invoke(null);
      builderType
          .getMethod("backend", runtime.loadClass(Backend.class.getName()))
          .invoke(builder, host);
      builderType.getMethod("codec", String.class).invoke(builder, "bfloat16");
      try (AutoCloseable headroom = (AutoCloseable) builderType.getMethod("open").invoke(builder)) {
        assertThat(headroom).isNotInstanceOf(Headroom.class);
      }
    } finally {
      felix.stop();
      felix.waitForStop(0);
    }
  }

  private static Path jarOf(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }
}
