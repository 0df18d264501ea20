package dev.headroom.pool.internal;

import dev.headroom.api.Allocator;
import dev.headroom.api.Buffer;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.pool.Lifetime;
import dev.headroom.pool.internal.layout.Solution;
import dev.headroom.pool.internal.layout.Solver;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The requests of one step, and when their buffers were closed. Its plan's monitor guards it. */
final class Recording {
  /** Several times any real step, and it bounds the memory of a plan whose step never ends. */
  private static final int MOST_REQUESTS = 1 << 20;

  private static final int STILL_OPEN = -1;

  /**
   * A solved step.
   *
   * @param script the requests, of which those that outlived the step have no place
   */
  record Result(Solution layout, Script script) {}

  private final Duration timeLimit;
  private final List<Watched> requests = new ArrayList<>();
  private volatile int count;

  Recording(Duration timeLimit) {
    var _ = Solver.nanos(timeLimit);
    this.timeLimit = timeLimit;
  }

  /** Notes a request, and returns the buffer to hand out for it. */
  Buffer watch(Buffer buffer) {
    if (requests.size() == MOST_REQUESTS) {
      return buffer;
    }
    requests.add(new Watched(buffer));
    count = requests.size();
    return requests.getLast();
  }

  Result solve(Allocator allocator) {
    List<Lifetime> lifetimes = new ArrayList<>();
    long[] sizes = new long[requests.size()];
    int[] places = new int[sizes.length];
    for (int i = 0; i < sizes.length; i++) {
      int end = requests.get(i).end;
      sizes[i] = requests.get(i).byteSize();
      places[i] = end == STILL_OPEN ? Script.NO_PLACE : lifetimes.size();
      if (end != STILL_OPEN) {
        lifetimes.add(new Lifetime(i, end, sizes[i]));
      }
    }
    requests.clear();
    return new Result(Solver.solve(lifetimes, allocator, timeLimit), new Script(sizes, places));
  }

  private final class Watched implements Buffer {
    private final Buffer buffer;

    /** How many requests came before it was closed. */
    volatile int end = STILL_OPEN;

    Watched(Buffer buffer) {
      this.buffer = buffer;
    }

    @Override
    public Device device() {
      return buffer.device();
    }

    @Override
    public long byteSize() {
      return buffer.byteSize();
    }

    @Override
    public DeviceMemory memory(DeviceStream stream) {
      return buffer.memory(stream);
    }

    @Override
    public void close() {
      buffer.close();
      if (end == STILL_OPEN) {
        end = count;
      }
    }
  }
}
