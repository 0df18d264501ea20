package dev.headroom.benchmarks.allocation;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Runs JMH's workers on the threads for which Netty's allocators are fastest. JMH closes it. */
public final class NettyThreads extends ThreadPoolExecutor {
  /** Has the signature that JMH asks of a custom executor. */
  public NettyThreads(int count, String prefix) {
    super(
        count,
        count,
        0,
        TimeUnit.SECONDS,
        new LinkedBlockingQueue<>(),
        new DefaultThreadFactory(prefix, true));
  }
}
