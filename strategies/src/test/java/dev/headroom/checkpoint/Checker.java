package dev.headroom.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Replays steps from the memory model's definition, sharing no code with the product. */
record Checker(long peakBytes, double forwardCost) {
  static Checker of(Chain chain, List<Step> steps) {
    Map<String, Long> device = new HashMap<>(Map.of("output 0", 0L));
    Map<String, Long> away = new HashMap<>();
    long peak = 0;
    double cost = 0;
    int due = chain.length();
    for (Step step : steps) {
      int i = step.stage();
      String op = step.op().toString();
      String item = (op.endsWith("_record") ? "record " : "output ") + i;
      if (List.of("forward", "record", "backward").contains(op)) {
        assertThat(device).containsKey("output " + (i - 1));
      }
      if (op.equals("forward") || op.equals("record")) {
        cost += chain.cost(i);
        assertThat(device.put(item, chain.outputBytes(i))).isNull();
        if (op.equals("record")) {
          assertThat(device.put("record " + i, chain.savedBytes(i))).isNull();
        }
      } else if (op.equals("backward")) {
        assertThat(i).isEqualTo(due--);
        device.put("gradient " + i, chain.outputBytes(i));
        device.put("gradient " + (i - 1), chain.outputBytes(i - 1));
      } else if (op.startsWith("fetch")) {
        device.put(item, Objects.requireNonNull(away.remove(item), item));
      }
      long held = device.values().stream().mapToLong(bytes -> bytes).sum();
      peak = Math.max(peak, held + chain.scratchBytes(step.op(), i));
      if (op.equals("backward")) {
        device.remove("gradient " + i);
        assertThat(device.remove("record " + i)).isNotNull();
      } else if (op.equals("drop")) {
        assertThat(device.remove(item)).isNotNull();
      } else if (op.startsWith("offload") || op.startsWith("spill")) {
        away.put(item, Objects.requireNonNull(device.remove(item), item));
      }
    }
    assertThat(due).isZero();
    assertThat(device).containsOnlyKeys("output 0", "gradient 0");
    assertThat(away).isEmpty();
    return new Checker(peak, cost);
  }
}
