package dev.headroom.backend.opencl;

import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;

/** The provider of the {@code opencl} backend. Any thread may call it, and it needs no closing. */
public final class OpenClBackend implements Backend {
  static final String NAME = "opencl";

  /** Touches no driver. */
  public OpenClBackend() {}

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public Availability availability() {
    return Probe.result().availability();
  }

  @Override
  public Device open(int index) {
    DeviceInfo info = availability().require(NAME, index);
    return OpenClDevice.open(Probe.result().devices().get(index), info);
  }
}
