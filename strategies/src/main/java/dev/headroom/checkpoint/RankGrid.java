package dev.headroom.checkpoint;

import java.util.Objects;

/**
 * Maps ranks to data, tensor and pipeline coordinates. The tensor coordinate changes fastest, so
 * that the ranks that talk most are neighbours, and the pipeline's slowest.
 *
 * @param dataSize how many copies of the model train side by side
 * @param tensorSize over how many ranks each layer is split
 * @param pipelineSize into how many runs of layers the model is cut
 */
public record RankGrid(int dataSize, int tensorSize, int pipelineSize) {
  /** A rank's place along each axis, from 0. */
  public record Coordinates(int data, int tensor, int pipeline) {}

  /** Refuses a size below 1, or more ranks than an {@code int} counts. */
  public RankGrid {
    if (Math.min(dataSize, Math.min(tensorSize, pipelineSize)) < 1
        || (double) dataSize * tensorSize * pipelineSize > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "A grid of %d by %d by %d ranks is empty or too large"
              .formatted(dataSize, tensorSize, pipelineSize));
    }
  }

  /** How many ranks there are. */
  public int size() {
    return dataSize * tensorSize * pipelineSize;
  }

  /**
   * A rank's coordinates.
   *
   * @throws IndexOutOfBoundsException if there is no such rank
   */
  public Coordinates coordinatesOf(int rank) {
    Objects.checkIndex(rank, size());
    return new Coordinates(
        rank / tensorSize % dataSize, rank % tensorSize, rank / tensorSize / dataSize);
  }
}
