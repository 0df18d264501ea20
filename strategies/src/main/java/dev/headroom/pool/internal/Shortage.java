package dev.headroom.pool.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Explains a request that the device budget cannot meet.
 *
 * @param obstacle what stands in the way, if a larger budget would not help
 */
record Shortage(
    String what,
    long requestedBytes,
    long budgetBytes,
    long largestFreeBytes,
    Map<String, Long> bytesByOwner,
    long sufficientBytes,
    @Nullable String obstacle) {
  private static final int OWNERS_SHOWN = 3;

  OutOfBudgetException toException() {
    OutOfBudgetException.Builder builder =
        OutOfBudgetException.builder(
            OutOfBudgetException.Limit.DEVICE, requestedBytes, budgetBytes);
    String remedy = obstacle;
    if (remedy == null) {
      builder.sufficientBytes(sufficientBytes);
      remedy =
          "A device budget of %s would do".formatted(new ByteSize(sufficientBytes).roundedUp());
    }
    return builder.build(
        "No room for %s (%s) in the device budget of %s: the largest free block is %s%s. %s."
            .formatted(
                what,
                new ByteSize(requestedBytes),
                new ByteSize(budgetBytes),
                new ByteSize(largestFreeBytes),
                owners(),
                remedy));
  }

  private String owners() {
    return bytesByOwner.entrySet().stream()
        .filter(owner -> owner.getValue() > 0)
        .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
        .limit(OWNERS_SHOWN)
        .map(owner -> ", '%s' holds %s".formatted(owner.getKey(), new ByteSize(owner.getValue())))
        .collect(Collectors.joining());
  }
}
