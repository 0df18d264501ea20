package dev.headroom.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class LimitsTest {
  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Making a link takes a privilege")
  void inputAtALimitWorksInASmallHeapAndInputPastItIsRefused(@TempDir Path scratch)
      throws IOException, InterruptedException {
    ProcessBuilder command = LimitTrials.child(SmallLimits.ALL, scratch).redirectErrorStream(true);
    command.command().add(1, "-XX:TieredStopAtLevel=1");
    Process child = command.start();
    String said = new String(child.getInputStream().readAllBytes(), UTF_8);

    assertThat(child.waitFor()).as(said).isZero();
    assertThat(said).contains(SmallLimits.ALL.stream().map(Limit::name).toList());
  }
}
