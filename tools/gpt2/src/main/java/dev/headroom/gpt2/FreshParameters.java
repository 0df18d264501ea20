package dev.headroom.gpt2;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;

/** GPT-2's initial parameters, computed whenever the store asks for them. */
final class FreshParameters implements Parameters {
  private static final double DEVIATION = 0.02;

  private final Config config;
  private final SplittableRandom seeds;
  private final TensorSet tensors;

  FreshParameters(Config config, long seed, TensorSet tensors) {
    this.config = config;
    this.tensors = tensors;
    seeds = new SplittableRandom(seed);
  }

  @Override
  public Tensor create(String name, Shape shape) {
    if (name.endsWith(".bias")) {
      return tensors.zeros(name, shape);
    }
    boolean isGain = shape.rank() == 1;
    // Every projection adds to the residual, whose variance must not grow with the depth.
    double terms = name.contains("c_proj") ? 2.0 * config.layers() : 1;
    Source contents =
        new Normal(
            ElementType.FLOAT32.byteSize(shape),
            isGain ? 1 : 0,
            isGain ? 0 : DEVIATION / Math.sqrt(terms),
            seeds.nextLong());
    return tensors.backed(name, shape, contents);
  }

  /** Normally distributed floats. Each block has its own seed, so any part can be read alone. */
  record Normal(long byteSize, double mean, double deviation, long seed) implements Source {
    private static final int BLOCK_BYTES = 4096;

    @Override
    public void read(long offset, MemorySegment target) {
      MemorySegment block = MemorySegment.ofArray(new float[BLOCK_BYTES / Float.BYTES]);
      for (long done = 0, count; done < target.byteSize(); done += count) {
        fill(block, (offset + done) / BLOCK_BYTES);
        long skipped = (offset + done) % BLOCK_BYTES;
        count = Math.min(BLOCK_BYTES - skipped, target.byteSize() - done);
        MemorySegment.copy(block, skipped, target, done, count);
      }
    }

    private void fill(MemorySegment block, long index) {
      SplittableRandom random = new SplittableRandom(seed + index);
      for (int at = 0; at < BLOCK_BYTES; at += Float.BYTES) {
        block.set(JAVA_FLOAT_UNALIGNED, at, (float) random.nextGaussian(mean, deviation));
      }
    }
  }
}
