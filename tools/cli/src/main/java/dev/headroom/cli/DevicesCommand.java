package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "devices", description = "Lists each backend's devices, or why it has none.")
final class DevicesCommand implements Runnable {
  @Mixin private final Output output = new Output();

  @Override
  public void run() {
    JsonArray backends = new JsonArray();
    for (Backend backend : Backends.all()) {
      Availability availability = backend.availability();
      availability
          .reason()
          .ifPresent(reason -> output.line("%-7s unavailable: %s", backend.name(), reason));
      JsonArray devices = new JsonArray();
      for (DeviceInfo device : availability.devices()) {
        output.line(
            "%-7s %d  %s, %s, %s",
            backend.name(),
            device.index(),
            device.name(),
            device.kind(),
            new ByteSize(device.totalBytes()));
        devices.add(toJson(device));
      }
      JsonObject json = new JsonObject();
      json.addProperty("name", backend.name());
      json.addProperty("available", availability.isAvailable());
      json.addProperty("reason", availability.reason().orElse(null));
      json.add("devices", devices);
      backends.add(json);
    }
    JsonObject result = new JsonObject();
    result.add("backends", backends);
    output.result(result);
  }

  private static JsonObject toJson(DeviceInfo device) {
    JsonObject json = new JsonObject();
    json.addProperty("index", device.index());
    json.addProperty("name", device.name());
    json.addProperty("kind", device.kind().name().toLowerCase(Locale.ROOT));
    json.addProperty("total_bytes", device.totalBytes());
    return json;
  }
}
