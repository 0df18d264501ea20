package dev.headroom.telemetry.internal;

import dev.headroom.api.ByteSize;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakReport;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/** A leak report, and its text. */
public record Leftovers(Occasion occasion, List<Holding> holdings) implements LeakReport {
  private static final Map<Occasion, String> HEADINGS =
      Map.of(
          Occasion.ASKED, "%s is held:",
          Occasion.SCOPE_CLOSED, "Closing a scope freed %s that was still held:",
          Occasion.RUNTIME_CLOSED, "Closing the runtime freed %s that was still held:",
          Occasion.UNREACHABLE,
              "%s became unreachable without close(), and stays until its scope closes:");

  private static final int GROUPS_SHOWN = 10;
  private static final int NAMES_SHOWN = 3;

  /** What the holdings that one line of code makes have in common. */
  record Site(String scope, boolean isTensor, List<StackTraceElement> stack) {
    static Site of(Holding holding) {
      return new Site(holding.scope(), holding.tensor().isPresent(), holding.stack());
    }
  }

  public Leftovers {
    holdings =
        holdings.stream().sorted(Comparator.comparingLong(Holding::byteSize).reversed()).toList();
  }

  @Override
  public String toString() {
    if (holdings.isEmpty()) {
      return "Nothing is held";
    }
    Map<Site, List<Holding>> bySite = new LinkedHashMap<>();
    holdings.forEach(one -> bySite.computeIfAbsent(Site.of(one), _ -> new ArrayList<>()).add(one));
    String groups =
        bySite.values().stream()
            .sorted(Comparator.comparingLong(Leftovers::sum).reversed())
            .limit(GROUPS_SHOWN)
            .map(Leftovers::describe)
            .collect(Collectors.joining());
    int hidden = bySite.size() - GROUPS_SHOWN;
    return Objects.requireNonNull(HEADINGS.get(occasion)).formatted(new ByteSize(byteSize()))
        + groups
        + (hidden > 0 ? "\n  and %d smaller groups".formatted(hidden) : "");
  }

  private static long sum(List<Holding> group) {
    return group.stream().mapToLong(Holding::byteSize).sum();
  }

  private static String describe(List<Holding> group) {
    Holding first = group.getFirst();
    String names =
        first.tensor().isEmpty()
            ? ""
            : group.stream()
                .limit(NAMES_SHOWN)
                .map(one -> "'" + one.tensor().orElseThrow() + "'")
                .collect(
                    Collectors.joining(", ", " (", group.size() > NAMES_SHOWN ? ", ...)" : ")"));
    return "\n  %s in %d %s%s%s of scope '%s', %s"
        .formatted(
            new ByteSize(sum(group)),
            group.size(),
            first.tensor().isPresent() ? "tensor" : "buffer",
            group.size() == 1 ? "" : "s",
            names,
            first.scope(),
            first
                .thread()
                .map(thread -> "made " + Origin.describe(thread, first.stack()))
                .orElse("with no stack kept; -Dheadroom.allocationStacks=all keeps every one"));
  }
}
