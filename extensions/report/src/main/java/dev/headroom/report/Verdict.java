package dev.headroom.report;

import static dev.headroom.report.Words.count;
import static dev.headroom.report.Words.format;
import static dev.headroom.report.Words.percent;
import static dev.headroom.report.Words.size;
import static dev.headroom.report.Words.time;

import dev.headroom.api.Tier;
import dev.headroom.report.Activity.Kind;
import dev.headroom.telemetry.log.LogEvent;
import dev.headroom.telemetry.log.Totals.Counter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Says in plain words what limited a run, and what another budget would give. Immutable. */
final class Verdict {
  /** A stream that was stalled for less of its time was not limited by memory. */
  private static final double NOTABLE_STALL = 0.1;

  private static final int LONGEST_QUOTE = 2000;

  /** What limited a run. The first two mean that it did not finish. */
  enum Limit {
    FAILURE("The run failed."),
    OUT_OF_MEMORY("The run ran out of memory."),
    UNKNOWN("The log holds no timed work, so it shows memory alone."),
    DISK("The disk limited this run: what left the device did not fit in the host budget."),
    SPILLS("The disk limited this run, in which the program asked for tensors to be spilled."),
    READING("Reading and decoding tensors limited this run."),
    LEASES("Threads waiting for one another's leases limited this run."),
    LINK("Transfers limited this run: its tensors did not fit in the device budget."),
    UNFORESEEN(
        "Misses that no order could have foreseen limited this run: its tensors did not fit in the device budget, and which came next kept changing."),
    SCOPE("Transfers limited this run: the device budget had room, but a scope had a lower limit."),
    UPLOADS("Bringing data to the device limited this run, though everything fitted."),
    HOST_WORK("Work on the host limited this run: the device was mostly idle."),
    PROGRAM("The program itself limited this run: the device was mostly idle."),
    COMPUTE("Compute limited this run: its transfers were mostly hidden behind the kernels."),
    COMPUTE_ALONE("Compute limited this run: everything fitted on the device.");

    final String headline;

    Limit(String headline) {
      this.headline = headline;
    }
  }

  private final Digest digest;
  private final Predictor.Result predicted;
  private final @Nullable String failure;
  private final TimeUse.Stream stream;
  private final long budget;
  private final long tightestBudget;
  private final long setAside;
  private final boolean fitted;
  private final boolean heldByScope;
  private final Limit limit;

  Verdict(Digest digest, Predictor.Result predicted, @Nullable String failure) {
    this.digest = digest;
    this.predicted = predicted;
    this.failure = failure;
    stream = digest.timeUse.busiest();
    budget = digest.curve(Tier.DEVICE).budgetBytes();
    tightestBudget = Math.min(budget, digest.tightestBudgetBytes);
    setAside = digest.opened == null ? 0 : digest.opened.setAsideBytes();
    boolean evicted = total(Counter.DEVICE_EVICTIONS) > 0;
    fitted = !evicted || digest.demand.wholeBytes <= tightestBudget - setAside;
    heldByScope = evicted && fitted && digest.tightestScopeBytes < digest.demand.wholeBytes;
    limit = findLimit();
  }

  String headline() {
    return limit.headline;
  }

  boolean hasFailed() {
    return limit == Limit.FAILURE || limit == Limit.OUT_OF_MEMORY;
  }

  boolean blamesMemory() {
    return List.of(
            Limit.DISK,
            Limit.SPILLS,
            Limit.READING,
            Limit.LEASES,
            Limit.LINK,
            Limit.UNFORESEEN,
            Limit.SCOPE,
            Limit.UPLOADS)
        .contains(limit);
  }

  private Limit findLimit() {
    if (digest.endsRefused) {
      return Limit.OUT_OF_MEMORY;
    }
    if (failure != null) {
      return Limit.FAILURE;
    }
    if (digest.timeUse.streamCount() == 0) {
      return Limit.UNKNOWN;
    }
    long idle = stream.spanNanos() - stream.computeNanos - stream.stallNanos;
    if (stream.stallNanos >= NOTABLE_STALL * stream.spanNanos() && 2 * stream.stallNanos >= idle) {
      Limit cause = causeOfStalls();
      if (cause != Limit.UPLOADS || total(Counter.BYTES_TO_DEVICE) > 0) {
        return cause;
      }
      // With nothing to wait for, the stalls were only the time that leases take.
      idle += stream.stallNanos;
    }
    if (idle > stream.computeNanos) {
      return 2 * nanos(Kind.HOST_LEASE) > idle ? Limit.HOST_WORK : Limit.PROGRAM;
    }
    return fitted && !heldByScope ? Limit.COMPUTE_ALONE : Limit.COMPUTE;
  }

  private Limit causeOfStalls() {
    long below = nanos(Kind.HOST_WAIT) + nanos(Kind.LOAD_WAIT);
    long link = Math.max(nanos(Kind.UPLOAD), nanos(Kind.DOWNLOAD));
    long spill = nanos(Kind.DISK_READ) + nanos(Kind.DISK_WRITE);
    if (2 * below > stream.stallNanos && spill > Math.max(link, nanos(Kind.SOURCE_READ))) {
      return digest.askedToSpill ? Limit.SPILLS : Limit.DISK;
    }
    if (2 * nanos(Kind.LOAD_WAIT) > stream.stallNanos && nanos(Kind.LOAD_WAIT) > link) {
      return Limit.READING;
    }
    if (2 * nanos(Kind.LEASE_WAIT) > stream.stallNanos) {
      return Limit.LEASES;
    }
    if (heldByScope) {
      return Limit.SCOPE;
    }
    if (fitted) {
      return Limit.UPLOADS;
    }
    return wasSurprised() ? Limit.UNFORESEEN : Limit.LINK;
  }

  private boolean wasSurprised() {
    return 2 * digest.unforeseeableStallShare() > 1;
  }

  List<String> explanation() {
    List<String> paragraphs = new ArrayList<>();
    Digest.Trouble refusals = digest.troubles.get(LogEvent.Trouble.OUT_OF_BUDGET);
    if (failure != null) {
      paragraphs.add(quote(failure));
    } else if (digest.endsRefused && refusals != null) {
      paragraphs.add(quote(refusals.last().text()));
    }
    if (digest.timeUse.streamCount() > 0) {
      paragraphs.add(timeSpent());
    }
    if (digest.demand.wholeBytes > 0) {
      paragraphs.add(memoryUsed());
    }
    if (digest.uploadBound != null && digest.uploadBound.bytesToDevice() > 0) {
      paragraphs.add(besideTheLeast(digest.uploadBound));
    }
    if (blamesMemory() && wasSurprised()) {
      paragraphs.add(surprises());
    }
    // What a failed run went on to need is not in its log.
    String others = hasFailed() ? "" : otherBudgets();
    if (!others.isEmpty()) {
      paragraphs.add(others);
    }
    return List.copyOf(paragraphs);
  }

  private String timeSpent() {
    double span = stream.spanNanos();
    int streams = digest.timeUse.streamCount();
    return format(
        "Of %s, %s computed for %s, was stalled for %s (%s), and had nothing to do for %s.",
        time(stream.spanNanos()),
        streams == 1 ? "the device" : "the busiest of " + count(streams, "stream"),
        percent(stream.computeNanos / span),
        percent(stream.stallNanos / span),
        time(stream.stallNanos),
        percent(Math.max(0, 1 - (stream.computeNanos + stream.stallNanos) / span)));
  }

  private String memoryUsed() {
    String text =
        format(
            "It used up to %s of tensors and buffers at once, within a device budget of %s, and moved %s between host and device.",
            size(digest.demand.wholeBytes), size(budget), size(traffic()));
    if (tightestBudget < budget) {
      text += format(" For part of the run, the budget was only %s.", size(tightestBudget));
    }
    if (setAside > 0) {
      text += format(" Of the budget, %s was set aside.", size(setAside));
    }
    if (total(Counter.BYTES_TO_DISK) > 0 && digest.askedToSpill) {
      text +=
          format(
              " The program asked for spills, and %s went to disk.",
              size(total(Counter.BYTES_TO_DISK)));
    } else if (total(Counter.BYTES_TO_DISK) > 0 && !hasFailed()) {
      text +=
          format(
              " The host budget of %s was too small, so %s went to disk; raising it by about %s would avoid that.",
              size(digest.curve(Tier.HOST).budgetBytes()),
              size(total(Counter.BYTES_TO_DISK)),
              size(total(Counter.PEAK_DISK_BYTES)));
    }
    return text;
  }

  private static String besideTheLeast(UploadBound bound) {
    return format(
        "%s uploaded %s. The least possible within its budget, for a runtime that knew every lease to come, is %s.",
        bound.coveredShare() < 1
            ? format(
                "In its first part, with %s of the leased bytes, it",
                percent(Math.min(0.99, bound.coveredShare())))
            : "It",
        size(bound.bytesToDevice()),
        bound.leastBytesToDevice() == 0 ? "nothing" : size(bound.leastBytesToDevice()));
  }

  private String surprises() {
    return format(
        "Of the stalls, %s were for tensors that the order of earlier leases did not foretell, as when a router chooses experts. Call Store.prefetch as soon as the program knows what it will need, give a higher priority to what it needs most often, or raise the device budget.",
        percent(digest.unforeseeableStallShare()));
  }

  private String otherBudgets() {
    List<Prediction> fitting = predicted.predictions().stream().filter(Prediction::fits).toList();
    List<Prediction> larger = fitting.stream().filter(it -> it.budgetBytes() > budget).toList();
    List<Prediction> smaller =
        fitting.stream()
            .filter(it -> it.budgetBytes() < Math.min(budget, digest.demand.wholeBytes))
            .toList();
    List<Prediction> told = new ArrayList<>();
    if (!fitted && !larger.isEmpty()) {
      told.add(
          larger.stream()
              .filter(it -> it.budgetBytes() >= 2 * budget)
              .findFirst()
              .orElse(larger.getLast()));
      told.add(larger.getLast());
    } else if (!smaller.isEmpty()) {
      told.add(smaller.getLast());
      told.add(smaller.getFirst());
    }
    if (told.isEmpty()) {
      return "";
    }
    List<String> clauses = told.stream().distinct().map(this::clause).toList();
    String gain =
        fitted
            ? ""
            : format(
                " A larger budget could save at most the stalls, which are %s of the time.",
                percent((double) stream.stallNanos / stream.spanNanos()));
    return "Predicted: " + String.join(", and ", clauses) + "." + gain;
  }

  private String clause(Prediction prediction) {
    long moved = prediction.bytesToDevice() + prediction.bytesFromDevice();
    String change =
        moved < traffic() && moved > 0
            ? format(" (%s less)", percent(Math.min(0.99, 1 - (double) moved / traffic())))
            : "";
    return format(
        "with %s it would move %s%s",
        size(prediction.budgetBytes()), moved == 0 ? "nothing" : size(moved), change);
  }

  List<String> warnings() {
    List<String> warnings = new ArrayList<>();
    if (digest.counters == null) {
      warnings.add(
          format(
              "The log was cut short after %s and %s: the run crashed, was stopped or is still going, or the file is incomplete. All figures are up to the cut.",
              count(digest.eventCount, "event"), time(digest.endNanos)));
    }
    if (digest.droppedEvents > 0) {
      warnings.add(
          format(
              "The log lacks %s that its disk did not take in time, so its sums are too low.",
              count(digest.droppedEvents, "event")));
    }
    digest.troubles.forEach(
        (kind, trouble) -> {
          String what =
              switch (kind) {
                case OUT_OF_BUDGET -> "refused request";
                case LEAK -> "leak report";
                case CORRUPTION -> "stray write";
              };
          if (kind != LogEvent.Trouble.OUT_OF_BUDGET || !digest.endsRefused) {
            warnings.add(
                format(
                    "The log has %s. At %s: %s",
                    count(trouble.count(), what),
                    time(trouble.last().time()),
                    quote(trouble.last().text())));
          }
        });
    if (hasFailed() && !predicted.predictions().isEmpty()) {
      warnings.add("The predictions end where the run failed; the rest of it may need more.");
    }
    if (predicted.problem() != null) {
      warnings.add("There are no predictions, since " + quote(predicted.problem()) + ".");
    }
    double duplicates = digest.notableDuplicates();
    if (!predicted.predictions().isEmpty() && duplicates > 0) {
      warnings.add(
          format(
              "Predictions are rough: %s of the leased bytes were duplicates, which a replay cannot treat quite as a run does.",
              percent(duplicates)));
    }
    return List.copyOf(warnings);
  }

  private static String quote(String text) {
    return Words.shortened(text, LONGEST_QUOTE);
  }

  private long traffic() {
    return total(Counter.BYTES_TO_DEVICE) + total(Counter.BYTES_FROM_DEVICE);
  }

  private long total(Counter counter) {
    return digest.totals.get(counter);
  }

  private long nanos(Kind kind) {
    return digest.timeUse.nanos(kind);
  }
}
