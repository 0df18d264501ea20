package dev.headroom.it.simulation;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.it.simulation.Faults.Site;

/** A stream of the {@link Machine}, with the kernels that programs launch. */
final class SimulatedStream implements DeviceStream {
  final Machine.Queue queue;
  private final SimulatedDevice device;
  private final Machine machine;
  private volatile boolean closed;
  private boolean failedBeforeClosing;

  SimulatedStream(SimulatedDevice device) {
    this.device = device;
    machine = device.machine;
    queue = machine.takeQueue();
  }

  /**
   * Enqueues a kernel that compares all of some memory and then overwrites it. Either may be null.
   */
  void launch(DeviceMemory target, byte[] expected, byte[] replacement, Object what) {
    launch(target, 0, target.byteSize(), expected, replacement, what);
  }

  /** The same for a part of some memory. */
  void launch(
      DeviceMemory target,
      long offset,
      long length,
      byte[] expected,
      byte[] replacement,
      Object what) {
    SimulatedMemory memory = (SimulatedMemory) target;
    synchronized (machine) {
      machine.enter();
      machine.verdict.require(memory.device().equals(device), "Memory of another device");
      memory.use(this, offset, length, replacement != null, "A kernel");
      machine.enqueue(
          queue,
          () -> {
            if (expected != null) {
              memory.require(offset, length, expected, what);
            }
            if (replacement != null) {
              memory.write(offset, replacement, 0, replacement.length);
            }
          });
    }
  }

  /** Enqueues a kernel that damages some memory and fails, so that all later work is skipped. */
  void launchFailing(DeviceMemory target) {
    synchronized (machine) {
      launch(target, null, SimulatedMemory.junk(target.byteSize()), "junk");
      machine.enqueueFailure(queue);
    }
  }

  /** Enqueues a kernel that only fails. */
  void fail() {
    synchronized (machine) {
      machine.enqueueFailure(queue);
    }
  }

  /** Whether work that is enqueued now will be skipped. */
  boolean isDoomed() {
    synchronized (machine) {
      return queue.fails(Integer.MAX_VALUE);
    }
  }

  @Override
  public boolean hasFailed() {
    synchronized (machine) {
      return closed ? failedBeforeClosing : queue.hasFailed();
    }
  }

  /** Waits for another stream as a program would with an event, but meets no passing fault. */
  void follow(SimulatedStream other) {
    synchronized (machine) {
      if (!other.closed) {
        machine.enqueueWait(queue, other.queue, other.queue.clock);
      }
    }
  }

  void requireOpen() {
    if (closed) {
      throw new IllegalStateException("The stream is closed");
    }
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public void waitFor(DeviceEvent awaited) {
    hold((Event) awaited, true);
  }

  @Override
  public void waitForEnd(DeviceEvent awaited) {
    hold((Event) awaited, false);
  }

  private void hold(Event event, boolean sharesFailure) {
    synchronized (machine) {
      requireOpen();
      event.enter();
      machine.enter(Site.WAIT);
      machine.verdict.require(
          event.device.equals(device) || device.canWaitFor(event.device),
          "A wait for an event of a device that is out of reach");
      if (event.queue != null) {
        machine.enqueueWait(queue, event.queue, event.clock);
      }
      if (sharesFailure && event.fails) {
        machine.enqueueFailure(queue);
      }
    }
  }

  @Override
  public void synchronize() {
    machine.faults.awaitDevice();
    synchronized (machine) {
      requireOpen();
      machine.enter();
      machine.await(queue, queue.clock);
      machine.faults.failAfterwards(Site.SYNCHRONIZE);
      throwIf(queue.hasFailed());
    }
  }

  @Override
  public boolean isClosed() {
    return closed;
  }

  @Override
  public void close() {
    synchronized (machine) {
      if (!closed) {
        machine.await(queue, queue.clock);
        failedBeforeClosing = queue.hasFailed();
        queue.release();
        closed = true;
        device.open.remove(this);
        machine.faults.failAfterwards(Site.CLOSE_STREAM);
      }
    }
  }

  private static void throwIf(boolean hasFailed) {
    if (hasFailed) {
      throw new DeviceException(Faults.KERNEL_MARK);
    }
  }

  /** A copy of a stream's clock. */
  static final class Event implements DeviceEvent {
    private final SimulatedDevice device;
    private final Machine machine;
    private Machine.Queue queue;
    private int[] clock;
    private boolean fails;
    private boolean closed;

    Event(SimulatedDevice device) {
      this.device = device;
      machine = device.machine;
    }

    private void enter() {
      machine.verdict.require(!closed, "An event is used after it was closed");
      machine.enter();
    }

    /** The events of a stream that fails may throw only once their work has ended. */
    private void mayFail(Site site) {
      if (queue == null || !queue.fails(Integer.MAX_VALUE)) {
        machine.enter(site);
      }
    }

    @Override
    public void record(DeviceStream stream) {
      synchronized (machine) {
        Machine.Queue recorded = device.own(stream).queue;
        enter();
        machine.enter(Site.RECORD);
        queue = recorded;
        clock = queue.copyOfClock();
        fails = queue.fails(Integer.MAX_VALUE);
      }
    }

    @Override
    public boolean isDone() {
      synchronized (machine) {
        enter();
        mayFail(Site.POLL);
        boolean isDone = queue == null || machine.poll(queue, clock);
        throwIf(isDone && fails);
        return isDone;
      }
    }

    @Override
    public void synchronize() {
      machine.faults.awaitDevice();
      synchronized (machine) {
        enter();
        mayFail(Site.AWAIT);
        if (queue != null) {
          machine.await(queue, clock);
        }
        throwIf(fails);
      }
    }

    @Override
    public void close() {
      synchronized (machine) {
        closed = true;
        device.open.remove(this);
        machine.faults.failAfterwards(Site.CLOSE_EVENT);
      }
    }
  }
}
