package dev.headroom.cli;

import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import dev.headroom.gpt2.Config;
import dev.headroom.store.StoreStatistics;

/** How a run of the model begins and ends: where it ran, and what memory it needed and used. */
final class MemoryReport {
  private MemoryReport() {}

  static JsonObject begin(Output output, Headroom headroom, Config config, RuntimeOptions options) {
    DeviceInfo device = headroom.device().info();
    long budget = headroom.pool().statistics().budgetBytes();
    output.line(
        "GPT-2, %d layers of width %d, %,d parameters, on %s (%s) with a device budget of %s",
        config.layers(),
        config.width(),
        config.parameterCount(),
        device.backend(),
        device.name(),
        new ByteSize(budget));
    JsonObject result = new JsonObject();
    result.addProperty("backend", device.backend());
    result.addProperty("device", device.name());
    result.addProperty("simulated_link", options.simulatesLink());
    result.addProperty("parameters", config.parameterCount());
    result.addProperty("device_budget_bytes", budget);
    return result;
  }

  static void end(
      Output output,
      JsonObject result,
      StoreStatistics store,
      double stallSeconds,
      double seconds) {
    output.line("");
    output.line("memory needed  %s", new ByteSize(store.peakUsedTensorBytes()));
    output.line(
        "memory used    %s on the device, %s on the host, %s on disk",
        new ByteSize(store.device().peakReservedBytes()),
        new ByteSize(store.host().peakReservedBytes()),
        new ByteSize(store.disk().peakReservedBytes()));
    output.line(
        "bytes moved    %s to the device, %s from it",
        new ByteSize(store.bytesToDevice()), new ByteSize(store.bytesFromDevice()));
    output.line("time stalled   %.2f s of %.2f s", stallSeconds, seconds);
    result.addProperty("needed_bytes", store.peakUsedTensorBytes());
    result.addProperty("peak_device_bytes", store.device().peakReservedBytes());
    result.addProperty("peak_host_bytes", store.host().peakReservedBytes());
    result.addProperty("peak_disk_bytes", store.disk().peakReservedBytes());
    output.result(result);
  }
}
