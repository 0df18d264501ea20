package dev.headroom.it.manual;

import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** What a reader takes for granted around a snippet: imports, and a few names. */
final class Surroundings {
  private record Extra(String imports, String members) {}

  private static final String IMPORTS =
      """
      import java.lang.foreign.*; import java.nio.file.*; import java.time.*; import java.util.*;
      import java.util.function.Function;
      import static dev.headroom.api.ElementType.*; import static java.lang.foreign.ValueLayout.*;
      """;

  private static final String SHARED =
      """
      abstract class Shared {
        Headroom headroom; Store store; Scope scope; DeviceStream stream; DeviceGroup group;
        Tensor tensor, input, weight, bias, hidden, output; Map<String, Tensor> weights;
        Path file, folder, log; Object kernel;
        static void launch(Object... arguments) {}
      }
      """;

  /** For snippets that hold the key. The bindings' names clash, so none has them all. */
  private static final Map<String, Extra> EXTRAS =
      Map.of(
          "Cuda.",
          new Extra(
              """
              import jcuda.Pointer; import jcuda.driver.*;
              import static jcuda.driver.JCudaDriver.*;
              """,
              "CUfunction kernel;"),
          "OpenCl.",
          new Extra(
              "import org.jocl.*; import static org.jocl.CL.*;", "cl_kernel kernel; long[] size;"),
          "CLBlast",
          new Extra(
              """
              import static org.jocl.blast.CLBlast.*; import static org.jocl.blast.CLBlastLayout.*;
              import static org.jocl.blast.CLBlastTranspose.*;
              """,
              ""),
          "cublas",
          new Extra(
              """
              import jcuda.jcublas.cublasHandle; import jcuda.runtime.cudaStream_t;
              import static jcuda.jcublas.JCublas2.*; import static jcuda.jcublas.cublasOperation.*;
              """,
              ""),
          "Tornado.",
          new Extra(
              """
              import uk.ac.manchester.tornado.api.TaskGraph;
              import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
              """,
              "static class Kernels { static void scale(FloatArray values, float by) {} }"),
          "@TestFactory",
          new Extra(
              """
              import java.util.stream.Stream; import org.junit.jupiter.api.*;
              import static org.junit.jupiter.api.Assertions.*;
              import static org.junit.jupiter.api.Assumptions.*;
              import static org.junit.jupiter.api.DynamicTest.*;
              """,
              ""),
          "OnnxSession",
          new Extra("import ai.onnxruntime.*;", ""),
          "HeadroomMetrics",
          new Extra("", "io.micrometer.core.instrument.MeterRegistry registry;"),
          "MyBackend",
          new Extra(
              "",
              """
              static class MyBackend implements Backend {
                public String name() { return null; }
                public Availability availability() { return null; }
                public Device open(int index) { return null; }
              }
              """),
          "MyDriver",
          new Extra(
              "",
              """
              abstract String name(); abstract Availability availability();
              static class MyDriver implements BlockingDriver<Long> {
                public Long allocate(long byteSize) { return null; }
                public void free(Long memory) {}
                public void upload(MemorySegment source, Long target, long offset) {}
                public void download(Long source, long offset, MemorySegment target) {}
              }
              """));

  /** What a page would declare in a comment, by the type whose Javadoc has the snippet. */
  private static final Map<String, String> JAVADOC =
      Map.ofEntries(
          Map.entry(
              "ActivationStore",
              """
              ActivationStore activations; long microBatch; int layers;
              abstract Tensor forward(ActivationKey.Layer key, Tensor previous);
              """),
          Map.entry("AssignmentPlanner", "List<ByteSize> budgets;"),
          Map.entry("BlockPool", "BlockPool pool;"),
          Map.entry("ChainExecutor", "List<Stage> stages; int steps; abstract Tensor nextBatch();"),
          Map.entry("Host", "Lease lease; abstract void scale(MemorySegment values);"),
          Map.entry("Job", "abstract long countRows();"),
          Map.entry("Listing", "abstract String rename(String name);"),
          Map.entry("Report", "abstract void train(Headroom headroom);"),
          Map.entry(
              "ShardedStore",
              """
              ShardedStore sharded; ShardedTensor weight, mean; Tensor gradient;
              Object backward, update;
              """),
          Map.entry(
              "StaticPlan",
              """
              class Batch {} List<Batch> batches; long hiddenBytes;
              abstract void forward(Batch batch, Buffer hidden);
              """),
          Map.entry("Tornado", "Tensor tile;"));

  private final String imports;

  Surroundings(Set<String> packages) {
    imports =
        packages.stream()
            .map(name -> "import " + name + ".*;")
            .collect(Collectors.joining("", IMPORTS, ""));
  }

  static String ofJavadoc(Path source) {
    return JAVADOC.getOrDefault(source.getFileName().toString().replace(".java", ""), "");
  }

  /** The source of the class that every snippet's extends. */
  String shared() {
    return imports + SHARED;
  }

  /** A source file that has the snippet's code from its second line on. A program gets no help. */
  String around(Snippet snippet, String className) {
    if (snippet.isProgram()) {
      return "\n" + snippet.code();
    }
    StringBuilder head = new StringBuilder(imports);
    StringBuilder members = new StringBuilder(snippet.given());
    EXTRAS.forEach(
        (key, extra) -> {
          if (snippet.code().contains(key)) {
            head.append(extra.imports());
            members.append(extra.members());
          }
        });
    head.append("abstract class %s extends Shared { %s".formatted(className, members));
    String firstLine = head.toString().replace('\n', ' ');
    String thrown = snippet.code().contains("OnnxSession") ? " throws OrtException" : "";
    return snippet.isMembers()
        ? firstLine + "\n" + snippet.code() + "}"
        : firstLine + "void snippet()" + thrown + " {\n" + snippet.code() + "}}";
  }
}
