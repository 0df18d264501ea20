package dev.headroom.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.checkpoint.RankGrid.Coordinates;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RankGridTest {
  private final RankGrid grid = new RankGrid(3, 2, 4);

  @Test
  void tensorRanksAreNeighboursAndPipelineRanksFurthestApart() {
    assertThat(Stream.of(0, 1, 2, 6, 23).map(grid::coordinatesOf))
        .containsExactly(
            new Coordinates(0, 0, 0),
            new Coordinates(0, 1, 0),
            new Coordinates(1, 0, 0),
            new Coordinates(0, 0, 1),
            new Coordinates(2, 1, 3));
  }

  @Test
  void whatIsOutsideTheGridIsRefused() {
    assertThatThrownBy(() -> grid.coordinatesOf(24)).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> new RankGrid(1, 0, 1)).hasMessageContaining("empty");
    assertThatThrownBy(() -> new RankGrid(1 << 16, 1 << 16, 1)).hasMessageContaining("too large");
  }
}
