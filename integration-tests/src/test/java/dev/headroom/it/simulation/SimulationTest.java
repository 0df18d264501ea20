package dev.headroom.it.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.simulation.Faults.Site;
import java.util.EnumSet;
import java.util.Set;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The quick run. {@code scripts/plant-bugs} shows that it can fail. */
@Tag("long")
class SimulationTest {
  @Test
  void randomProgramsUnderFaultsLoseNoBytePassNoBudgetAndEnd() throws InterruptedException {
    Simulation simulation = new Simulation();
    simulation.runQuickly();
    assertThat(simulation.failures()).isEmpty();
    for (Actor.Step step : Actor.Step.values()) {
      assertThat(simulation.operationsOf(step)).as("operations of %s", step).isPositive();
    }
    // A program makes these calls once or twice, so only a long run is sure to fail them.
    Set<Site> rare = EnumSet.of(Site.PIN, Site.PIN_REFUSED, Site.RESERVE, Site.RESERVE_REFUSED);
    for (Site site : Site.values()) {
      if (!rare.contains(site)) {
        assertThat(simulation.faultsAt(site)).as("faults at %s", site).isPositive();
      }
    }
  }
}
