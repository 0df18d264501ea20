package dev.headroom.benchmarks.allocation;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Allocator;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.backend.host.Host;
import io.netty.buffer.AdaptiveByteBufAllocator;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.PooledByteBufAllocator;
import java.lang.foreign.Arena;
import java.util.function.Supplier;

/**
 * An allocator under test, which all of a benchmark's threads share.
 *
 * @param clients gives each thread its way in
 * @param shutdown releases everything
 */
record Contender(Supplier<Client> clients, Runnable shutdown) {
  static final String HEADROOM = "headroom";
  static final String HEADROOM_UNWRAPPED = "headroom-unwrapped";
  static final String NETTY_POOLED = "netty-pooled";
  static final String NETTY_ADAPTIVE = "netty-adaptive";
  static final String ARENA = "arena";
  static final String BACKEND = "backend";
  static final String NOTHING = "nothing";

  /** Each JVM meets one implementation, so calls through this are inlined. */
  interface Client {
    Object allocate(int byteSize);

    void free(Object block);
  }

  static Contender named(String name) {
    return switch (name) {
      case HEADROOM -> headroom(false);
      case HEADROOM_UNWRAPPED -> headroom(true);
      case NETTY_POOLED -> netty(new PooledByteBufAllocator(true));
      case NETTY_ADAPTIVE -> netty(new AdaptiveByteBufAllocator(true));
      case ARENA -> new Contender(ArenaClient::new, () -> {});
      case BACKEND -> backend();
      case NOTHING -> new Contender(EmptyClient::new, () -> {});
      default -> throw new IllegalArgumentException("There is no contender " + name);
    };
  }

  private static Contender headroom(boolean unwrap) {
    Headroom headroom =
        Headroom.builder().backend(Host.backend()).deviceBudget(ByteSize.ofGibibytes(4)).open();
    Scope scope = headroom.newScope("benchmark");
    return new Contender(
        () -> new PoolClient(scope, headroom.device().newStream(), unwrap), headroom::close);
  }

  private static Contender netty(ByteBufAllocator allocator) {
    return new Contender(() -> new NettyClient(allocator), () -> {});
  }

  private static Contender backend() {
    Device device = Host.backend().open(0);
    return new Contender(() -> new BackendClient(device.allocator()), device::close);
  }

  private record PoolClient(Scope scope, DeviceStream stream, boolean unwrap) implements Client {
    @Override
    public Object allocate(int byteSize) {
      Buffer buffer = scope.buffer(byteSize, stream);
      if (unwrap) {
        buffer.memory(stream);
      }
      return buffer;
    }

    @Override
    public void free(Object block) {
      ((Buffer) block).close();
    }
  }

  private record NettyClient(ByteBufAllocator allocator) implements Client {
    @Override
    public Object allocate(int byteSize) {
      return allocator.directBuffer(byteSize);
    }

    @Override
    public void free(Object block) {
      ((ByteBuf) block).release();
    }
  }

  private record BackendClient(Allocator allocator) implements Client {
    @Override
    public Object allocate(int byteSize) {
      return allocator.allocate(byteSize);
    }

    @Override
    public void free(Object block) {
      ((DeviceMemory) block).close();
    }
  }

  /** An arena always zeroes what it gives. */
  @SuppressWarnings("MustBeClosedChecker") // Freeing the block closes its arena.
  private static final class ArenaClient implements Client {
    @Override
    public Object allocate(int byteSize) {
      Arena arena = Arena.ofConfined();
      arena.allocate(byteSize);
      return arena;
    }

    @Override
    public void free(Object block) {
      ((Arena) block).close();
    }
  }

  /** Makes a handle and later marks it, with no memory behind it: the cost of the loop alone. */
  private static final class EmptyClient implements Client {
    @Override
    public Object allocate(int byteSize) {
      return new long[] {byteSize};
    }

    @Override
    public void free(Object block) {
      ((long[]) block)[0] = 0;
    }
  }
}
