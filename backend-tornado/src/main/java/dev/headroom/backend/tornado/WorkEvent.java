package dev.headroom.backend.tornado;

import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceStream;
import java.util.concurrent.CompletableFuture;

/** A link of a {@link WorkStream}'s chain. It holds nothing that needs releasing. */
final class WorkEvent implements DeviceEvent {
  final OpenDevice device;
  private volatile CompletableFuture<?> work = CompletableFuture.completedFuture(true);
  private volatile boolean closed;

  WorkEvent(OpenDevice device) {
    this.device = device;
  }

  CompletableFuture<?> work() {
    checkOpen();
    return work;
  }

  @Override
  public void record(DeviceStream stream) {
    checkOpen();
    work = device.own(stream).end();
  }

  @Override
  public boolean isDone() {
    CompletableFuture<?> recorded = work();
    boolean done = recorded.isDone();
    if (done) {
      WorkStream.await(recorded);
    }
    return done;
  }

  @Override
  public void synchronize() {
    WorkStream.await(work());
  }

  @Override
  public void close() {
    closed = true;
  }

  private void checkOpen() {
    device.checkOpen();
    if (closed) {
      throw new IllegalStateException("The event is closed");
    }
  }
}
