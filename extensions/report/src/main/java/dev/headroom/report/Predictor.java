package dev.headroom.report;

import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.simulated.SimulatedDevice;
import dev.headroom.store.Deduplication;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.log.LogEvent;
import dev.headroom.telemetry.log.Totals;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** Predicts traffic by running a log's requests through the real store, within other budgets. */
final class Predictor {
  /** None of it is real, and the store counts it in slabs of a mebibyte or more. */
  private static final ByteSize HOST_BUDGET = ByteSize.ofGibibytes(256);

  /** Blocks are rounded and leave gaps, so everything fits only in a little more than its size. */
  private static final double ROOM_FOR_ALL = 1.1;

  /** Budgets closer than this tell nothing new. */
  private static final double LEAST_SPACING = 1.15;

  /** With so many marks, a replay that is cut off has whole steps to extrapolate from. */
  private static final int ENOUGH_MARKS = 3;

  /** A run that held less may never have mapped a second granule. */
  private static final long SHOWS_MAPPING_BYTES = 16 << 20;

  private static final Set<String> MAPPING_BACKENDS = Set.of("cuda", "host");

  /**
   * The predictions.
   *
   * @param problem why there are none, if there should be
   */
  record Result(List<Prediction> predictions, @Nullable String problem) {}

  private record Traffic(
      long budgetBytes,
      boolean fits,
      long bytesToDevice,
      long bytesFromDevice,
      double replayedShare)
      implements Prediction {}

  /** How far a replay has come. */
  private record Progress(double leasedBytes, long bytesToDevice, long bytesFromDevice) {}

  private final Script script;
  private final List<LogEvent> requests;
  private final LogEvent.Opened opened;
  private final Device device;
  private final long leastBytes;

  private Predictor(Digest digest, LogEvent.Opened opened, Device device) {
    script = digest.script;
    leastBytes = digest.demand.leastBytes;
    // Following a twin changes the names that the eviction policy learns, so it must be worth that.
    boolean followsTwins = digest.notableDuplicates() > 0;
    requests =
        script.events.stream()
            .filter(event -> followsTwins || !(event instanceof LogEvent.TensorShared))
            .toList();
    this.opened = opened;
    this.device = device;
  }

  static Result predict(Digest digest, @Nullable List<Long> chosen) {
    LogEvent.Opened opened = digest.opened;
    if (digest.script.hasRegions) {
      return new Result(
          List.of(), "the run leased regions, and the log does not say what each lease needed");
    }
    if (opened == null || digest.script.leasedBytes == 0 || digest.demand.wholeBytes == 0) {
      return new Result(List.of(), null);
    }
    if (digest.script.hasBlocks) {
      return new Result(
          List.of(), "the run leased blocks, and the log does not say what those overlap");
    }
    if (digest.script.keptLeasedBytes == 0) {
      return new Result(List.of(), "no lease is in the part of the log that can be replayed");
    }
    List<Long> budgets = chosen != null ? chosen : defaultBudgets(digest, opened.setAsideBytes());
    try (Device device = likeTheLogged(digest, opened)) {
      Predictor predictor = new Predictor(digest, opened, device);
      return new Result(budgets.stream().map(predictor::at).toList(), null);
    } catch (HeadroomException
        | IllegalArgumentException
        | IllegalStateException
        | IndexOutOfBoundsException
        | CompletionException e) {
      return new Result(List.of(), "the log does not replay (%s)".formatted(e.getMessage()));
    }
  }

  private static Device likeTheLogged(Digest digest, LogEvent.Opened opened) {
    boolean mayMap =
        digest.totals.get(Totals.Counter.PEAK_DEVICE_BYTES) < SHOWS_MAPPING_BYTES
            && MAPPING_BACKENDS.contains(opened.backend());
    return SimulatedDevice.builder()
        .alignment(opened.alignment())
        .virtualMemory(digest.script.sawMapping || mayMap)
        .cudaRounding(opened.backend().equals("cuda"))
        .build();
  }

  private static List<Long> defaultBudgets(Digest digest, long setAside) {
    long own = digest.curve(Tier.DEVICE).budgetBytes();
    long whole = digest.demand.wholeBytes;
    long roomy = round(setAside + whole * ROOM_FOR_ALL);
    List<Long> budgets = new ArrayList<>(List.of(roomy));
    List<Long> wanted = new ArrayList<>();
    if (own < roomy) {
      budgets.add(own);
      wanted.addAll(List.of(2 * Math.min(own, Long.MAX_VALUE / 2), own / 2));
    }
    for (double share : new double[] {0.5, 0.25, 0.75, 0.125}) {
      wanted.add(round(setAside + whole * share));
    }
    for (long budget : wanted) {
      if (budget < roomy
          && budget - setAside >= digest.demand.leastBytes
          && budgets.stream()
              .allMatch(
                  other -> Math.max(budget, other) > LEAST_SPACING * Math.min(budget, other))) {
        budgets.add(budget);
      }
    }
    return budgets.stream().sorted().toList();
  }

  /** Rounds up to a size that people would type: 16 to 32 times a power of two. */
  private static long round(double bytes) {
    long unit = Math.max(1, Long.highestOneBit((long) bytes) / 16);
    return (long) (Math.ceil(bytes / unit) * unit);
  }

  private Prediction at(long budget) {
    double share = script.keptLeasedBytes / script.leasedBytes;
    long room = budget - opened.setAsideBytes();
    // The request that needs most may lie in the part that is not replayed.
    if (room <= 0 || (share < 1 && room < leastBytes)) {
      return new Traffic(budget, false, 0, 0, share);
    }
    try (Headroom headroom = open(budget);
        Rehearsal rehearsal = new Rehearsal(headroom)) {
      return share == 1 ? whole(budget, headroom, rehearsal) : start(budget, headroom, rehearsal);
    } catch (OutOfBudgetException e) {
      if (e.limit() == OutOfBudgetException.Limit.HOST) {
        throw new IllegalArgumentException(
            "more than %s leaves the device".formatted(HOST_BUDGET), e);
      }
      return new Traffic(budget, false, 0, 0, share);
    }
  }

  private Headroom open(long budget) {
    return Headroom.builder()
        .device(device)
        .deviceBudget(new ByteSize(budget))
        .setAside(new ByteSize(opened.setAsideBytes()))
        .hostBudget(HOST_BUDGET)
        .diskBudget(new ByteSize(0))
        .eviction(opened.eviction())
        .placement(opened.placement())
        .deduplication(Deduplication.OFF)
        .idleAge(ChronoUnit.FOREVER.getDuration())
        .allocationStacks(AllocationStacks.NONE)
        .debugMemory(false)
        .jmx(false)
        .open();
  }

  private Prediction whole(long budget, Headroom headroom, Rehearsal rehearsal) {
    requests.forEach(rehearsal::play);
    Progress end = progress(script.leasedBytes, headroom);
    return new Traffic(budget, true, end.bytesToDevice, end.bytesFromDevice, 1);
  }

  /**
   * Replays the start, and carries its second half's traffic for each leased byte on to the end.
   */
  private Prediction start(long budget, Headroom headroom, Rehearsal rehearsal) {
    List<Progress> atMarks = new ArrayList<>();
    Progress middle = new Progress(0, 0, 0);
    double leased = 0;
    for (LogEvent event : requests) {
      if (event instanceof LogEvent.Marked
          && (atMarks.isEmpty() || atMarks.getLast().leasedBytes < leased)) {
        atMarks.add(progress(leased, headroom));
      } else if (event instanceof LogEvent.Leased lease) {
        double before = leased;
        leased += Script.bytesOf(lease);
        if (before <= script.keptLeasedBytes / 2 && leased > script.keptLeasedBytes / 2) {
          middle = progress(before, headroom);
        }
      }
      rehearsal.play(event);
    }
    Progress end = progress(leased, headroom);
    if (atMarks.size() >= ENOUGH_MARKS && atMarks.getLast().leasedBytes > leased / 2) {
      middle = atMarks.get((atMarks.size() - 1) / 2);
      end = atMarks.getLast();
    }
    double repeats =
        (script.leasedBytes - end.leasedBytes) / (end.leasedBytes - middle.leasedBytes);
    return new Traffic(
        budget,
        true,
        (long) (end.bytesToDevice + repeats * (end.bytesToDevice - middle.bytesToDevice)),
        (long) (end.bytesFromDevice + repeats * (end.bytesFromDevice - middle.bytesFromDevice)),
        end.leasedBytes / script.leasedBytes);
  }

  private static Progress progress(double leasedBytes, Headroom headroom) {
    StoreStatistics store = headroom.store().statistics();
    return new Progress(leasedBytes, store.bytesToDevice(), store.bytesFromDevice());
  }
}
