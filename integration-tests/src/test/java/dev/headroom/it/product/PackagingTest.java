package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.backend.host.Host;
import dev.headroom.backend.opencl.OpenCl;
import dev.headroom.codec.Codec;
import dev.headroom.conformance.Conformance;
import dev.headroom.gguf.Gguf;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.mpi.MpiCollectives;
import dev.headroom.npy.Npy;
import dev.headroom.report.Report;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.tokenizer.Tokenizer;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Every library jar is a named module. */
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
                Npy.class,
                Gguf.class,
                Tokenizer.class,
                zstdCodec,
                MpiCollectives.class,
                Report.class,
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

  private static Path jarOf(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }
}
