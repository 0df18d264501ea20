package dev.headroom.benchmarks;

import com.sun.management.OperatingSystemMXBean;
import dev.headroom.api.ByteSize;
import dev.headroom.benchmarks.measure.Machine;
import dev.headroom.benchmarks.measure.Options;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.cli.Backends;
import dev.headroom.cli.Output;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Locale;

/** The machine that the figures are from. Its components are its JSON keys. */
record Hardware(
    String processor,
    int cores,
    long memoryBytes,
    String system,
    String java,
    List<Found> devices) {

  record Found(String backend, String name, String kind, long totalBytes, boolean simulated) {}

  static Hardware probe(Options options) {
    OperatingSystemMXBean os = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    List<Found> devices =
        Backends.available(null, null).stream()
            .map(options::deviceOf)
            .map(
                device ->
                    new Found(
                        device.backend(),
                        device.name(),
                        Trial.isStandIn(device)
                            ? "other"
                            : device.kind().toString().toLowerCase(Locale.ROOT),
                        device.totalBytes(),
                        Trial.isStandIn(device)))
            .toList();
    return new Hardware(
        Machine.processor().orElse(os.getArch()),
        os.getAvailableProcessors(),
        os.getTotalMemorySize(),
        String.join(" ", os.getName(), os.getVersion(), os.getArch()),
        System.getProperty("java.vendor") + " " + Runtime.version(),
        devices);
  }

  void print(Output output) {
    output.line("%-10s %s, %d cores, %s", "machine", processor, cores, new ByteSize(memoryBytes));
    output.line("%-10s %s; Java: %s", "system", system, java);
    for (Found device : devices) {
      output.line(
          "%-10s %s (%s), %s",
          device.backend,
          device.name,
          device.simulated ? "simulated" : device.kind,
          new ByteSize(device.totalBytes));
    }
    if (devices.stream().noneMatch(device -> device.kind.equals("gpu"))) {
      output.line("No figure below is from a GPU.");
    }
  }
}
