package dev.headroom.shard;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Signs that some launcher started this process as one of several. They go by the form of
 * variables' names, so that they hold for launchers that no provider knows.
 *
 * @param evidence the variables, with their values
 */
record Peers(int rank, String evidence) {
  private static final Pattern RANK_NAME = Pattern.compile("(.*?_)??(TASK_|WORLD_)?RANK(_?ID)?");

  /** What a size's name has in place of the rank. */
  private static final List<String> SIZE_NAMES =
      List.of("WORLD_SIZE", "JOB_SIZE", "SIZE", "NRANKS", "NPROCS", "NTASKS");

  /** Those that are clear without a size, as LORA_RANK is not. */
  private static final Pattern CLEAR_RANK_NAME =
      Pattern.compile(
          "(.*_)?((MPI|PMIX?|WORLD|TASK|GLOBAL)_RANK|RANK_?ID)|SLURM_PROCID|ALPS_APP_PE");

  static Optional<Peers> in(Map<String, String> environment) {
    // A rank within a machine or the like has the longer name, and counts only for want of another.
    Comparator<String> shortestFirst =
        Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());
    for (String name : environment.keySet().stream().sorted(shortestFirst).toList()) {
      int rank = number(environment, name);
      if (rank < 0) {
        continue;
      }
      for (String sizeName : sizeNames(name)) {
        int size = number(environment, sizeName);
        if (size > Math.max(rank, 1)) {
          return Optional.of(new Peers(rank, "%s=%d, %s=%d".formatted(name, rank, sizeName, size)));
        }
      }
      if (rank > 0 && CLEAR_RANK_NAME.matcher(name).matches()) {
        return Optional.of(new Peers(rank, name + "=" + rank));
      }
    }
    return Optional.empty();
  }

  private static List<String> sizeNames(String rankName) {
    if (rankName.equals("SLURM_PROCID")) {
      // Not SLURM_NTASKS, which a batch script has too.
      return List.of("SLURM_STEP_NUM_TASKS");
    }
    Matcher parts = RANK_NAME.matcher(rankName);
    if (!parts.matches()) {
      return List.of();
    }
    String prefix = parts.group(1);
    return prefix == null
        ? List.of("WORLD_SIZE")
        : SIZE_NAMES.stream().map(size -> prefix + size).toList();
  }

  /** Negative if it is not set, or is no count. */
  private static int number(Map<String, String> environment, String name) {
    String text = environment.getOrDefault(name, "");
    return text.matches("\\d{1,9}") ? Integer.parseInt(text) : -1;
  }
}
