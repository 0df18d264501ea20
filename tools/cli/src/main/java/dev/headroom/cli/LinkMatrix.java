package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.HeadroomException;
import dev.headroom.topology.PeerLink;
import dev.headroom.topology.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;
import java.util.function.Function;

/** The links between the devices of some backends, as text and JSON. Closing closes the devices. */
final class LinkMatrix implements AutoCloseable {
  private static final String UNKNOWN = "unknown";

  /** Enough for the staging of the largest copy that is timed. */
  private static final ByteSize HOST_BUDGET = ByteSize.ofMebibytes(64);

  private final Output output;
  private final List<Device> devices = new ArrayList<>();
  private final List<Headroom> runtimes = new ArrayList<>();

  LinkMatrix(Output output) {
    this.output = output;
  }

  /** Prints the matrices, and returns one object for each source and target. */
  JsonArray report(List<Backend> backends, boolean measure) {
    if (backends.stream().mapToInt(backend -> backend.availability().devices().size()).sum() > 1) {
      backends.forEach(this::openDevicesOf);
    }
    if (devices.size() < 2) {
      output.line(
          "%nThere is no second device to link to; --devices 2 gives the host backend one.");
      return new JsonArray();
    }
    Topology topology = measure ? measured() : Topology.of(devices);
    print("Peer access and kind of link", topology, LinkMatrix::access);
    if (measure) {
      print("Bandwidth", topology, link -> new ByteSize(bandwidth(link)) + "/s");
      print(
          "Latency", topology, link -> String.format(Locale.ROOT, "%.0f us", 1e6 * latency(link)));
    } else {
      output.line("%nBandwidth and latency are %s; --measure times them.", UNKNOWN);
    }
    JsonArray links = new JsonArray();
    for (int from = 0; from < devices.size(); from++) {
      for (int to = 0; to < devices.size(); to++) {
        if (from != to) {
          links.add(toJson(from, to, topology.link(from, to)));
        }
      }
    }
    return links;
  }

  private void openDevicesOf(Backend backend) {
    for (DeviceInfo device : backend.availability().devices()) {
      if (device.isDuplicate()) {
        continue;
      }
      try {
        devices.add(backend.open(device.index()));
      } catch (HeadroomException e) {
        output.line("The links of %s are %s: %s", label(device), UNKNOWN, e.getMessage());
      }
    }
  }

  private Topology measured() {
    for (Device device : devices) {
      runtimes.add(
          Headroom.builder()
              .device(device)
              .hostBudget(HOST_BUDGET)
              .diskBudget(new ByteSize(0))
              .open());
    }
    try (DeviceGroup group = DeviceGroup.of(runtimes)) {
      return group.measureTopology();
    }
  }

  private void print(String title, Topology topology, Function<PeerLink, String> cell) {
    List<List<String>> rows = new ArrayList<>();
    rows.add(new ArrayList<>(List.of("from \\ to")));
    for (int from = 0; from < devices.size(); from++) {
      rows.getFirst().add(label(from));
      List<String> row = new ArrayList<>(List.of(label(from)));
      for (int to = 0; to < devices.size(); to++) {
        row.add(from == to ? "-" : cell.apply(topology.link(from, to)));
      }
      rows.add(row);
    }
    int width = rows.stream().flatMap(List::stream).mapToInt(String::length).max().orElse(0) + 2;
    output.line("%n%s", title);
    for (List<String> row : rows) {
      StringBuilder line = new StringBuilder();
      row.forEach(text -> line.append(text).append(" ".repeat(width - text.length())));
      output.line("%s", line.toString().stripTrailing());
    }
  }

  private JsonObject toJson(int from, int to, PeerLink link) {
    OptionalDouble rate = link.bytesPerSecond();
    JsonObject json = new JsonObject();
    json.addProperty("from", label(from));
    json.addProperty("to", label(to));
    json.addProperty("peer_access", link.hasPeerAccess());
    json.addProperty("kind", kind(link));
    json.addProperty("bytes_per_second", rate.isPresent() ? Long.valueOf(bandwidth(link)) : null);
    json.addProperty("latency_seconds", rate.isPresent() ? Double.valueOf(latency(link)) : null);
    return json;
  }

  private static String access(PeerLink link) {
    return link.hasPeerAccess() ? "yes, " + kind(link).replace('_', ' ') : "no, staged";
  }

  private static String kind(PeerLink link) {
    return link.kind().name().toLowerCase(Locale.ROOT);
  }

  private static long bandwidth(PeerLink link) {
    return Math.round(link.bytesPerSecond().orElseThrow());
  }

  private static double latency(PeerLink link) {
    return link.latency().orElseThrow().toNanos() / 1e9;
  }

  private String label(int device) {
    return label(devices.get(device).info());
  }

  private static String label(DeviceInfo device) {
    return device.backend() + ":" + device.index();
  }

  @Override
  public void close() {
    try {
      runtimes.forEach(Headroom::close);
    } finally {
      devices.forEach(Device::close);
    }
  }
}
