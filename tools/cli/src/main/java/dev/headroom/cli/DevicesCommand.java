package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "devices",
    description = "Lists each backend's devices, or why it has none, and the links between them.")
final class DevicesCommand implements Runnable {
  private static final String HOST = "host";

  /** More would not fit a page, and the pairs grow with the square. */
  private static final int MOST_HOST_DEVICES = 64;

  @Option(names = "--backend", paramLabel = "NAME", description = "Only this one. Default: all.")
  private @Nullable String backendName;

  @Option(names = "--measure", description = "Time copies between each pair of devices.")
  private boolean measure;

  @Option(
      names = "--devices",
      paramLabel = "N",
      description = "Host backend: how many devices it has. Default: 1.")
  private @Nullable Integer hostDevices;

  @Option(
      names = "--link-rate",
      paramLabel = "SIZE",
      description = "Host backend: simulate a link of so many bytes a second each way.")
  private @Nullable ByteSize linkRate;

  @Mixin private final Output output = new Output();

  @Override
  public void run() {
    List<Backend> chosen = chosenBackends();
    JsonArray backends = new JsonArray();
    for (Backend backend : chosen) {
      Availability availability = backend.availability();
      availability
          .reason()
          .ifPresent(reason -> output.line("%-7s unavailable: %s", backend.name(), reason));
      JsonArray devices = new JsonArray();
      for (DeviceInfo device : availability.devices()) {
        boolean isDefault = device.equals(availability.preferred().getFirst());
        output.line(
            "%-7s %d  %s, %s, %s%s",
            backend.name(),
            device.index(),
            device.name(),
            device.kind(),
            new ByteSize(device.totalBytes()),
            remarks(device, isDefault && availability.devices().size() > 1));
        devices.add(toJson(device, isDefault));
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
    try (LinkMatrix matrix = new LinkMatrix(output)) {
      result.add("links", matrix.report(chosen, measure));
    }
    output.result(result);
  }

  private List<Backend> chosenBackends() {
    Map<String, String> options = new HashMap<>();
    if (hostDevices != null) {
      if (hostDevices < 1 || hostDevices > MOST_HOST_DEVICES) {
        throw new IllegalArgumentException(
            "--devices takes a number from 1 to %d, not %d"
                .formatted(MOST_HOST_DEVICES, hostDevices));
      }
      options.put("devices", hostDevices.toString());
    }
    if (linkRate != null) {
      options.put("link-rate", Long.toString(linkRate.bytes()));
    }
    List<Backend> all = backendName == null ? Backends.all() : List.of(Backends.named(backendName));
    if (!options.isEmpty() && all.stream().noneMatch(backend -> backend.name().equals(HOST))) {
      throw new IllegalArgumentException(
          "--devices and --link-rate are for the host backend; leave them out, or use --backend host");
    }
    return all.stream()
        .map(backend -> backend.name().equals(HOST) ? backend.withOptions(options) : backend)
        .toList();
  }

  private static String remarks(DeviceInfo device, boolean isDefault) {
    return (device.sharesHostMemory() && device.kind() != DeviceInfo.Kind.CPU ? ", integrated" : "")
        + (device.isDuplicate() ? ", duplicate" : "")
        + (isDefault ? ", default" : "");
  }

  private static JsonObject toJson(DeviceInfo device, boolean isDefault) {
    JsonObject json = new JsonObject();
    json.addProperty("index", device.index());
    json.addProperty("name", device.name());
    json.addProperty("kind", device.kind().name().toLowerCase(Locale.ROOT));
    json.addProperty("total_bytes", device.totalBytes());
    json.addProperty("shares_host_memory", device.sharesHostMemory());
    json.addProperty("duplicate", device.isDuplicate());
    json.addProperty("default", isDefault);
    return json;
  }
}
