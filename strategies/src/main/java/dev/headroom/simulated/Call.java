package dev.headroom.simulated;

/**
 * A driver call, and what it costs its caller on a clock.
 *
 * <p>Some costs are published measurements: a launch in <a
 * href="https://github.com/facebookincubator/velox/issues/6096">Velox</a>, a copy in <a
 * href="https://arxiv.org/abs/2602.21548">arXiv 2602.21548</a>, recording in <a
 * href="https://github.com/NVIDIA/NVTX/issues/3">NVTX</a>, a granule's calls in table 3 of <a
 * href="https://arxiv.org/abs/2405.04437">vAttention</a>, and the rate of pinning in <a
 * href="https://github.com/rapidsai/dask-cuda/issues/106">Dask-CUDA</a>. The others are assumed. A
 * granule costs the same whatever its size, and a run of them as much as each alone.
 */
public enum Call {
  LAUNCH(3_000),
  /** Enqueues an upload, a download, a copy on the device or a fill; strided copies too. */
  COPY(5_000),
  RECORD(250),
  QUERY(250),
  /** Makes a stream wait for an event. */
  WAIT(500),
  /** Costs this, and then blocks. */
  SYNCHRONIZE(1_500),
  ALLOCATE(150_000),
  /** Also waits for all work, since CUDA documents it as synchronous. */
  FREE(150_000),
  /** Takes or returns addresses, which happens too seldom to need a price. */
  RESERVE(0),
  CREATE_GRANULE(29_000),
  /** Includes granting access. */
  MAP(40_000),
  /** Also waits for all work, as {@link #FREE} does. */
  UNMAP(34_000),
  RELEASE_GRANULE(23_000),
  /** Also takes time for each byte: see {@link #pinningNanos}. */
  PIN(100_000);

  private static final double PINNED_BYTES_PER_NANO = 2.5;

  private final long nanos;

  Call(long nanos) {
    this.nanos = nanos;
  }

  public long nanos() {
    return nanos;
  }

  /** What {@link #PIN} costs beyond its fixed price. */
  public static long pinningNanos(long byteSize) {
    return (long) (byteSize / PINNED_BYTES_PER_NANO);
  }
}
