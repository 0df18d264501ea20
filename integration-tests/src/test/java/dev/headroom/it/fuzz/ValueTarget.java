package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.backend.host.HostBackend;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.osgi.ConfigurationOracle;
import dev.headroom.pool.Placement;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * What people type. The first byte chooses among a budget, a checkpoint policy, a placement, and
 * lines of {@code key=value} for the host backend or for OSGi.
 */
final class ValueTarget implements Target {
  /** Sizes from here up are shown as 8 EiB, which is one byte too many to read back. */
  private static final long SHOWN_AS_TOO_LARGE = ByteSize.parse("7.99EiB").bytes();

  private static final Chain CHAIN =
      Chain.builder().stage("a", 1, 10, 20).stage("b", 2, 10, 30).stage("c", 1, 10, 5).build();

  @Override
  public boolean accepts(byte[] input) {
    if (input.length == 0) {
      return false;
    }
    String text = new String(input, 1, input.length - 1, UTF_8);
    return switch (input[0]) {
      case 'c' -> check(() -> CheckpointPolicy.named(text), ValueTarget::checkPolicy);
      case 'p' ->
          check(
              () -> Placement.named(text),
              found -> requireEqual(found.name(), Placement.named(found.name()).name(), "a name"));
      case 'h' ->
          check(
              () -> new HostBackend().withOptions(pairs(text)),
              backend -> requireEqual("host", backend.name(), "the backend"));
      case 'o' -> ConfigurationOracle.accepts(pairs(text));
      default -> check(() -> Budget.parse(text), budget -> checkBudget(text, budget));
    };
  }

  private static <T> boolean check(Supplier<T> parser, Consumer<T> checks) {
    Optional<T> value = Oracle.parse(parser);
    value.ifPresent(checks);
    return value.isPresent();
  }

  private static void checkBudget(String text, Budget budget) {
    requireEqual(budget, Budget.parse(" " + text.toUpperCase(Locale.ROOT) + "\r\n"), "padded");
    if (!(budget instanceof ByteSize size)) {
      requireEqual(budget, Budget.parse(budget.toString()), "a share, printed");
      require(budget.bytesOutOf(Long.MAX_VALUE) > 0, "a share of much is something");
      require(budget.bytesOutOf(1000) <= 1000, "a share is at most the whole");
      return;
    }
    requireEqual(size, ByteSize.parse(Long.toString(size.bytes())), "a size in bytes");
    if (size.bytes() < SHOWN_AS_TOO_LARGE) {
      long shown = ByteSize.parse(size.toString()).bytes();
      require(Math.abs(shown - size.bytes()) <= size.bytes() / 199 + 1, "a size prints as it is");
      require(
          ByteSize.parse(size.roundedUp().toString()).compareTo(size) >= 0,
          "an advised size is enough when it is typed");
    }
  }

  private static void checkPolicy(CheckpointPolicy policy) {
    long peak = policy.schedule(CHAIN, 80).peakBytes();
    require(peak > 0, "a policy plans");
    requireEqual(
        peak, CheckpointPolicy.named(policy.name()).schedule(CHAIN, 80).peakBytes(), "by its name");
  }

  private static Map<String, String> pairs(String text) {
    Map<String, String> pairs = new HashMap<>();
    text.lines()
        .map(line -> line.split("=", 2))
        .forEach(pair -> pairs.put(pair[0], pair[pair.length - 1]));
    return pairs;
  }
}
