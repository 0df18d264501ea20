package dev.headroom.topology.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceStream;
import dev.headroom.telemetry.internal.Disposal;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Route;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A copy on its way. Its channel watches its event, and lands it. */
public final class Flight implements PeerCopy {
  private final Route route;
  private final Device target;
  private final CompletableFuture<Boolean> landed = new CompletableFuture<>();
  private volatile @Nullable RuntimeException failure;

  /** Null once it has landed. */
  @GuardedBy("this")
  private @Nullable DeviceEvent end;

  Flight(Route route, Device target, @Nullable DeviceEvent end) {
    this.route = route;
    this.target = target;
    this.end = end;
  }

  /** A copy that needed no waiting, or has had it. */
  public static Flight finished(Route route, Device target) {
    Flight flight = new Flight(route, target, null);
    flight.land(null);
    return flight;
  }

  /** Releases the event, and whoever waits. */
  synchronized void land(@Nullable RuntimeException problem) {
    failure = problem;
    Disposal.close(end);
    end = null;
    landed.complete(true);
  }

  @Override
  public Route route() {
    return route;
  }

  @Override
  public boolean isDone() {
    boolean done = landed.isDone();
    throwIfFailed();
    return done;
  }

  @Override
  public void await() {
    awaitQuietly();
    throwIfFailed();
  }

  void awaitQuietly() {
    landed.join();
  }

  @Override
  public void orderBefore(DeviceStream stream) {
    synchronized (this) {
      Device waiter = stream.device();
      if (end != null && (waiter.equals(target) || waiter.transfer().canWaitFor(target))) {
        try {
          stream.waitFor(end);
          return;
        } catch (DeviceException _) {
          // The copy runs on, so the stream must not be left unordered: the caller waits instead.
        }
      }
    }
    await();
  }

  private void throwIfFailed() {
    RuntimeException problem = failure;
    if (problem != null) {
      throw new DeviceException("A copy between devices failed: " + problem.getMessage(), problem);
    }
  }
}
