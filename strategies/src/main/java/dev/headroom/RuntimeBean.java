package dev.headroom;

import dev.headroom.api.DeviceInfo;
import dev.headroom.api.HeadroomException;
import dev.headroom.store.TierStatistics;
import dev.headroom.telemetry.HeadroomMXBean;
import java.lang.management.ManagementFactory;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.StandardMBean;

/** A runtime on the platform's MBean server. Loaded only if asked for, since JMX starts slowly. */
final class RuntimeBean implements HeadroomMXBean {
  private final Headroom runtime;

  private RuntimeBean(Headroom runtime) {
    this.runtime = runtime;
  }

  /** Registers a runtime under the lowest free id, and returns what removes it again. */
  static AutoCloseable register(Headroom runtime) {
    DeviceInfo device = runtime.device().info();
    StandardMBean bean = new StandardMBean(new RuntimeBean(runtime), HeadroomMXBean.class, true);
    String prefix =
        "dev.headroom:type=Runtime,backend=%s,device=%d,id="
            .formatted(device.backend().replaceAll("[^\\w.-]", "_"), device.index());
    for (int id = 0; ; id++) {
      try {
        ObjectName name = new ObjectName(prefix + id);
        ManagementFactory.getPlatformMBeanServer().registerMBean(bean, name);
        return () -> ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
      } catch (InstanceAlreadyExistsException _) {
        // Another runtime has it, perhaps one of another class loader.
      } catch (JMException e) {
        throw new HeadroomException("Cannot register the runtime with JMX: " + e, e);
      }
    }
  }

  @Override
  public String getDeviceName() {
    return runtime.device().info().name();
  }

  @Override
  public TierFigures getDevice() {
    return new Figures(runtime.store().statistics().device());
  }

  @Override
  public TierFigures getHost() {
    return new Figures(runtime.store().statistics().host());
  }

  @Override
  public TierFigures getDisk() {
    return new Figures(runtime.store().statistics().disk());
  }

  @Override
  public long getLiveBytes() {
    return runtime.pool().statistics().liveBytes();
  }

  @Override
  public long getLargestFreeBlockBytes() {
    return runtime.pool().statistics().largestFreeBlockBytes();
  }

  @Override
  public double getPressure() {
    return runtime.pool().pressure();
  }

  @Override
  public long getBytesToDevice() {
    return runtime.store().statistics().bytesToDevice();
  }

  @Override
  public long getBytesFromDevice() {
    return runtime.store().statistics().bytesFromDevice();
  }

  @Override
  public long getBytesToDisk() {
    return runtime.store().statistics().bytesToDisk();
  }

  @Override
  public long getBytesFromDisk() {
    return runtime.store().statistics().bytesFromDisk();
  }

  @Override
  public String describeHeld() {
    return runtime.diagnostics().held().toString();
  }

  @Override
  public long releaseIdleMemory() {
    return runtime.pool().clear();
  }

  private record Figures(TierStatistics tier) implements TierFigures {
    @Override
    public long getBudgetBytes() {
      return tier.budgetBytes();
    }

    @Override
    public long getReservedBytes() {
      return tier.reservedBytes();
    }

    @Override
    public long getPeakReservedBytes() {
      return tier.peakReservedBytes();
    }

    @Override
    public long getStoredBytes() {
      return tier.storedBytes();
    }

    @Override
    public long getHits() {
      return tier.hits();
    }

    @Override
    public long getMisses() {
      return tier.misses();
    }

    @Override
    public long getEvictions() {
      return tier.evictions();
    }

    @Override
    public long getStallMillis() {
      return tier.stallTime().toMillis();
    }
  }
}
