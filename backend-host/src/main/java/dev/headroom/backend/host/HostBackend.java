package dev.headroom.backend.host;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The provider of the {@code host} backend. Any thread may call it, and it needs no closing.
 *
 * <p>Its options are {@code devices}, their number; {@code memory}, the size of each; and {@code
 * link-rate}, the bytes a second that a simulated link carries in each direction.
 */
public final class HostBackend implements Backend {
  static final String NAME = "host";

  private final Options options;

  @GuardedBy("this")
  private @Nullable List<Card> cards;

  /** A backend with one device, as large as the machine's memory and with no simulated link. */
  public HostBackend() {
    this(Options.DEFAULT);
  }

  private HostBackend(Options options) {
    this.options = options;
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public Availability availability() {
    try {
      return Availability.of(cards().stream().map(Card::info).toList());
    } catch (RuntimeException | LinkageError e) {
      return Availability.unavailable(
          "it needs a 64-bit JVM started with --enable-native-access for dev.headroom.backend.host"
              + " (ALL-UNNAMED on the class path): "
              + Objects.requireNonNullElse(e.getCause(), e));
    }
  }

  @Override
  public Device open(int index) {
    availability().require(NAME, index);
    return new HostDevice(cards().get(index));
  }

  @Override
  public Backend withOptions(Map<String, String> changes) {
    return changes.isEmpty() ? this : new HostBackend(options.with(changes));
  }

  private synchronized List<Card> cards() {
    if (cards == null) {
      Pages pages = Pages.ofThisSystem();
      SystemMemory system = SystemMemory.ofThisSystem();
      long machineBytes = system.totalBytes();
      cards =
          IntStream.range(0, options.devices())
              .mapToObj(index -> new Card(index, options, pages, system, machineBytes))
              .toList();
    }
    return cards;
  }
}
