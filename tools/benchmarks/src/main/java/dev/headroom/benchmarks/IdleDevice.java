package dev.headroom.benchmarks;

import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Transfer;

/** A device's memory with streams that hold no work, so that event calls cost nothing. */
record IdleDevice(Device real) implements Device {
  @Override
  public DeviceInfo info() {
    return real.info();
  }

  @Override
  public Allocator allocator() {
    return real.allocator();
  }

  @Override
  public Transfer transfer() {
    return real.transfer();
  }

  @Override
  public DeviceStream newStream() {
    return new Idle(this);
  }

  @Override
  public DeviceEvent newEvent() {
    return new Idle(this);
  }

  @Override
  public void close() {
    real.close();
  }

  private static final class Idle implements DeviceStream, DeviceEvent {
    private final Device device;

    Idle(Device device) {
      this.device = device;
    }

    @Override
    public Device device() {
      return device;
    }

    @Override
    public void waitFor(DeviceEvent event) {}

    @Override
    public void record(DeviceStream stream) {}

    @Override
    public boolean isDone() {
      return true;
    }

    @Override
    public void synchronize() {}

    @Override
    public boolean isClosed() {
      return false;
    }

    @Override
    public void close() {}
  }
}
