package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.api.Backend;
import dev.headroom.api.DeviceInfo;
import dev.headroom.cli.link.LinkRates;
import dev.headroom.conformance.Conformance;
import dev.headroom.conformance.Level;
import dev.headroom.conformance.Result;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "check",
    sortOptions = false,
    description = "Runs the conformance kit, and measures the link beside the raw driver.")
final class CheckCommand implements Callable<Integer> {
  @Option(names = "--backend", paramLabel = "NAME", description = "Default: every available one.")
  private @Nullable String backendName;

  @Option(
      names = "--device-index",
      paramLabel = "INDEX",
      description =
          "As 'devices' lists it, on each backend that has it. Default: the largest discrete GPU.")
  private @Nullable Integer deviceIndex;

  @Option(names = "--full", description = "Also check sizes past 4 GiB.")
  private boolean full;

  @Mixin private final Output output = new Output();

  @Override
  public Integer call() {
    JsonArray backends = new JsonArray();
    boolean passed = true;
    for (Backend backend : Backends.available(backendName, deviceIndex)) {
      JsonObject checked = check(backend);
      passed &= checked.get("failed").getAsInt() == 0;
      backends.add(checked);
    }
    JsonObject result = new JsonObject();
    result.addProperty("all_passed", passed);
    result.add("backends", backends);
    output.result(result);
    return passed ? 0 : Failures.OTHER;
  }

  private JsonObject check(Backend backend) {
    DeviceInfo device = Backends.device(backend, deviceIndex);
    output.line("%s: %s", backend.name(), device.name());
    List<Result> results =
        Conformance.run(backend, device.index(), full ? Level.FULL : Level.QUICK);
    JsonArray checks = new JsonArray();
    for (Result result : results) {
      if (result.status() != Result.Status.PASSED) {
        output.line("  %s  %s: %s", name(result.status()), result.name(), result.detail());
      }
      JsonObject check = new JsonObject();
      check.addProperty("name", result.name());
      check.addProperty("status", name(result.status()));
      check.addProperty("detail", result.detail());
      checks.add(check);
    }
    JsonObject json = new JsonObject();
    json.addProperty("name", backend.name());
    json.addProperty("device", device.name());
    List<String> totals = new ArrayList<>();
    for (Result.Status status : Result.Status.values()) {
      long count = results.stream().filter(result -> result.status() == status).count();
      json.addProperty(name(status), count);
      totals.add(count + " " + name(status));
    }
    output.line("  conformance: %s", String.join(", ", totals));
    json.add("checks", checks);
    // A backend that breaks its contracts may hang, and its speed means nothing.
    json.add("link", json.get("failed").getAsInt() == 0 ? measureLink(backend, device) : null);
    return json;
  }

  private JsonObject measureLink(Backend backend, DeviceInfo device) {
    LinkRates rates = LinkRates.measure(backend, device.index());
    rates.lines().forEach(line -> output.line("  %s", line));
    JsonObject json = new JsonObject();
    json.addProperty("bytes", rates.byteSize());
    json.addProperty("peer", rates.peer());
    json.addProperty("to_device_bytes_per_second", Math.round(rates.store().toDevice()));
    json.addProperty("from_device_bytes_per_second", Math.round(rates.store().fromDevice()));
    json.addProperty("raw_to_device_bytes_per_second", Math.round(rates.raw().toDevice()));
    json.addProperty("raw_from_device_bytes_per_second", Math.round(rates.raw().fromDevice()));
    json.addProperty("round_trip_ratio", rates.roundTripRatio());
    return json;
  }

  private static String name(Result.Status status) {
    return status.name().toLowerCase(Locale.ROOT);
  }
}
