package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.DeviceInfo;
import dev.headroom.shard.Job;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class NeighboursTest {
  @Test
  void ranksTakeTheGpusInTurnAndKnowWithHowManyTheyShareOne() {
    List<DeviceInfo> devices =
        IntStream.of(1, 2)
            .mapToObj(i -> new DeviceInfo("opencl", i, "d", DeviceInfo.Kind.GPU, 1))
            .toList();
    try (Job job = Job.join(3)) {
      List<Neighbours> ranks = job.run(Neighbours::of);
      assertThat(ranks).map(rank -> rank.choose(devices).index()).containsExactly(1, 2, 1);
      assertThat(ranks).map(rank -> rank.sharing(devices)).containsExactly(2, 1, 2);
      assertThat(ranks).map(Neighbours::onSameCores).containsOnly(3);
    }
  }
}
