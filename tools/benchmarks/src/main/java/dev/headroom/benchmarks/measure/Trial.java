package dev.headroom.benchmarks.measure;

import com.google.errorprone.annotations.FormatMethod;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.DeviceInfo;
import dev.headroom.cli.Backends;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;

/** One run of a benchmark: what it was asked, and where its results go. For one thread. */
public final class Trial {
  private static final String STAND_IN =
      "CUDA is the stand-in driver of the tests, so no figure is a GPU's";

  private final Options options;
  private final String variant;
  private final Consumer<Message> listener;
  private boolean smoke;

  public Trial(Options options, String variant, Consumer<Message> listener) {
    this.options = options;
    this.variant = variant;
    this.listener = listener;
    smoke = options.isSmoke();
  }

  public static boolean isStandIn(DeviceInfo device) {
    return device.name().startsWith("Stand-in");
  }

  public Options options() {
    return options;
  }

  /** Which of a benchmark's runs this is, such as a backend's name. Empty if it has only one. */
  public String variant() {
    return variant;
  }

  /** The same trial for a rank that does not report. */
  public Trial silent() {
    return new Trial(options, variant, _ -> {});
  }

  /** Finds a backend, and names its device. The stand-in driver makes this a smoke run. */
  public Backend backend(String name) {
    Backend backend = Backends.named(name);
    DeviceInfo device = options.deviceOf(backend);
    note("on %s", device.name());
    if (isStandIn(device)) {
      simulated(STAND_IN);
      smoke = true;
    }
    return backend;
  }

  /** Starts a runtime on the backend's device that the options choose. */
  public Headroom.Builder runtime(Backend backend) {
    return Headroom.builder().backend(backend).deviceIndex(options.deviceOf(backend).index());
  }

  /** Chooses between the real thing and what a smoke run takes for it. */
  public <T> T pick(T full, T forSmoke) {
    return smoke ? forSmoke : full;
  }

  /** A number of repetitions, which is one in a smoke run. */
  public int count(int full) {
    return pick(full, 1);
  }

  public Interleaved interleave(
      int warmUpRounds, int rounds, List<? extends DoubleSupplier> contestants) {
    return Interleaved.run(count(warmUpRounds), count(rounds), List.copyOf(contestants));
  }

  public void add(Figure figure) {
    listener.accept(new Message(Message.Kind.FIGURE, "", smoke ? figure.unjudged() : figure));
  }

  @FormatMethod
  public void note(String format, Object... arguments) {
    listener.accept(Message.of(Message.Kind.NOTE, String.format(Locale.ROOT, format, arguments)));
  }

  /** Says why a peer or a figure is left out, while the rest goes on. */
  public void unmeasured(String what, String why) {
    listener.accept(Message.of(Message.Kind.UNMEASURED, what + ": " + why));
  }

  /** Says what stands in for hardware. */
  public void simulated(String what) {
    listener.accept(Message.of(Message.Kind.SIMULATED, what));
  }
}
