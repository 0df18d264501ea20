package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import dev.headroom.Headroom;
import dev.headroom.cli.Main;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** OpenCL as other makers' drivers present it, with PoCL in {@linkplain Disguise disguise}. */
@Tag("long")
class OtherGpusTest {
  private static final String INTEGRATED = "Iris,Intel,8086,512000,1";
  private static final String ARC = "Arc,Intel,8086,4096,0";
  private static final String RADEON = "gfx1100,AMD,1002,8192,0";
  private static final String LAYERED_RADEON = "Radeon,Microsoft,1002,9216,0";
  private static final String GENERATE =
      "generate --json --backend opencl --prompt a --tokens 1 --model " + Run.TINY;

  @TempDir static Path folder;
  private static Disguise disguise;
  private static Disguise desktop;

  /** Not before all, since Surefire says nothing of a class that is skipped there. */
  @BeforeEach
  void buildTheLayerOnce() {
    disguise = disguise != null ? disguise : Disguise.build(folder);
    desktop = disguise.cards(INTEGRATED, LAYERED_RADEON, ARC, RADEON);
  }

  @Test
  void theLibraryTakesTheLargestDiscreteCardsAndEachOnce() {
    assertThat(printed(desktop, "choice"))
        .containsExactly(
            "3",
            "[3]",
            "[3, 2]",
            "[3, 2, 0]",
            "4 devices were asked for, but the opencl backend has only 3, besides duplicates");
  }

  @Test
  void aDiscreteCardGoesBeforeAnEarlierBackendsIntegratedGpuUnlessAnIndexIsGiven(
      @TempDir Path plugin) throws IOException {
    Files.writeString(
        Files.createDirectories(plugin.resolve("META-INF/services"))
            .resolve("dev.headroom.api.Backend"),
        DisguisedProgram.Acme.class.getName());

    Run run = desktop.runWith(plugin, DisguisedProgram.class, "backends");

    // The plugin opens the host's device in place of its own.
    assertThat(run.out().lines()).as(run.err()).containsExactly("opencl", "host");
  }

  @Test
  void aCardThatOnlyTheLayerListsIsUsed() {
    Disguise laptop =
        disguise.cards(
            INTEGRATED,
            "Iris Xe,Microsoft,8086,8000,1",
            "Arc,Microsoft,8086,4096,0",
            LAYERED_RADEON);

    assertThat(printed(laptop, "choice")).startsWith("3", "[3]", "[3, 2]", "[3, 2, 0]").hasSize(5);
  }

  @Test
  void devicesKeepTheirIndexesAndAreMarked() {
    Run run = desktop.run(Main.class, "devices --backend opencl");

    assertThat(run.out().lines().toList())
        .startsWith(
            "opencl  0  Iris, GPU, 500 GiB, integrated",
            "opencl  1  Radeon, GPU, 9 GiB, duplicate",
            "opencl  2  Arc, GPU, 4 GiB",
            "opencl  3  gfx1100, GPU, 8 GiB, default");
    assertThat(run.out()).contains("opencl:2").doesNotContain("opencl:1");
  }

  @ParameterizedTest
  @CsvSource({"'', 3", "' --device-index 1', 1"})
  void generateTakesTheLargestCardOrTheOneThatIsNamed(String option, long index) {
    assertThat(ofRanks(desktop.run(Main.class, GENERATE + option), "device_index"))
        .containsExactly(index);
  }

  @Test
  void ranksTakeTheDiscreteCardsInTurnOrShareTheOneThatIsNamed() {
    Run dealt = desktop.runOnRanks(3, Main.class, GENERATE);
    Run named = desktop.runOnRanks(2, Main.class, GENERATE + " --device-index 2");

    assertThat(ofRanks(dealt, "device_index")).containsExactly(3L, 2L, 3L);
    assertThat(ofRanks(named, "device_index")).containsExactly(2L, 2L);
    assertThat(ofRanks(named, "device_budget_bytes")).containsOnly((4096L << 20) * 2 / 5);
  }

  @ParameterizedTest
  @CsvSource({"--backend opencl, gfx1100", "--device-index 2, Arc"})
  void benchmarksTakeTheLargestCardOrTheOneThatIsNamed(String option, String name) {
    Run run = desktop.run(dev.headroom.benchmarks.Main.class, "link --smoke " + option);

    assertThat(run.status()).as(run.out() + run.err()).isZero();
    assertThat(run.out()).contains("on " + name).doesNotContain("link:host", "Iris");
  }

  @Test
  void checkTakesTheLargestCardWhichKeepsItsHostBuffersOnTheHost() {
    // A small one, since some checks fill a quarter of it.
    Run run =
        disguise.cards(INTEGRATED, "Arc,Intel,8086,64,0").run(Main.class, "check --backend opencl");

    assertThat(run.status()).as(run.out() + run.err()).isZero();
    assertThat(run.out()).startsWith("opencl: Arc");
    assertThat(run.err()).contains("host buffer in host memory").doesNotContain("video memory");
  }

  @Test
  void anIntegratedGpusBudgetsFitTheMachine() {
    long machine = Headroom.backend("host").availability().devices().getFirst().totalBytes();

    assertThat(Long.parseLong(printed(disguise.cards(INTEGRATED), "budgets").getFirst()))
        .isLessThan(machine);
  }

  @ParameterizedTest
  @CsvSource({"Apple, Apple, 1000000", "Apple, AMD, 24000", "rusticl, Apple, 24000"})
  void ticksAreConvertedOnlyWhereApplesDriverRunsApplesGpu(
      String platform, String vendor, String nanos) {
    Disguise mac = disguise.platform(platform).cards("GPU,%s,1,8192,1".formatted(vendor));

    assertThat(printed(mac, "time")).containsExactly(nanos);
  }

  private static List<String> printed(Disguise machine, String subject) {
    Run run = machine.run(DisguisedProgram.class, subject);
    assertThat(run.status()).as(run.err()).isZero();
    return run.out().lines().toList();
  }

  private static List<Long> ofRanks(Run run, String key) {
    return run.json().getAsJsonArray("ranks").asList().stream()
        .map(JsonElement::getAsJsonObject)
        .map(rank -> rank.get(key).getAsLong())
        .toList();
  }
}
