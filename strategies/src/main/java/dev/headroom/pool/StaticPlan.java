package dev.headroom.pool;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;

/**
 * Hands out the buffers of a repeated step at the places of a {@link Layout}. A request that
 * departs from it, by size or order or because its place is still occupied, goes to the pool
 * instead. Either way the buffer is as safe across streams as any other.
 *
 * <p>Any thread may use it, though requests that race are likely to depart. Its creator or its
 * scope closes it.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 *
 * {@snippet :
 * try (StaticPlan plan = scope.recordPlan(Duration.ofSeconds(5), stream)) {
 *   for (Batch batch : batches) {
 *     try (Buffer hidden = plan.buffer(hiddenBytes, stream)) {
 *       forward(batch, hidden);
 *     }
 *     plan.nextStep();
 *   }
 * }
 * }
 */
public interface StaticPlan extends AutoCloseable {
  /**
   * Returns the step's next buffer, with undefined contents.
   *
   * @throws dev.headroom.api.OutOfBudgetException if it departs, and the pool has no room for it
   */
  Buffer buffer(long byteSize, DeviceStream stream);

  /** Returns the step's next buffer, and enqueues filling it with zeros. */
  Buffer zeroedBuffer(long byteSize, DeviceStream stream);

  /**
   * Ends a step, so that the next request is the layout's first. After a recorded step it makes the
   * plan; if the budget has no room for that, it logs a warning and all later requests fall back.
   */
  void nextStep();

  /** The memory that it holds for its layout, or 0 if it has none. */
  long byteSize();

  /** The requests so far that got their planned place. */
  long plannedRequests();

  /** The requests so far that went to the pool, apart from recorded and empty ones. */
  long fallbacks();

  /**
   * Ends the plan. Buffers that are still open stay valid, and its memory goes back to the pool
   * with the last of them. Closing twice does nothing.
   */
  @Override
  void close();
}
