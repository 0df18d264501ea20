package dev.headroom.report;

import dev.headroom.simulated.LeastUploads;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Works out the least that the logged leases could have uploaded. Views may overlap, so each tensor
 * is cut into pieces wherever a logged range starts or ends. What is in doubt counts as free, so
 * that the result stays a lower bound. Only the start of a long log is kept, or what precedes a
 * gap.
 */
final class Hindsight {
  /** Of ranges while reading, and of pieces after it. So many take some tens of megabytes. */
  private static final int MOST_USES = 300_000;

  private record Bound(long bytesToDevice, long leastBytesToDevice, double coveredShare)
      implements UploadBound {}

  private static final class Piece {
    /** Stands for its bytes until the host replaces them. */
    Object contents = new Object();

    /** Zeros are made on the device. */
    boolean isZeros;

    int lastStep = -1;
  }

  private static final class Tensor {
    final long byteSize;
    final boolean isSourced;

    /** By their starts. The last only marks an end. */
    final NavigableMap<Long, Piece> pieces = new TreeMap<>();

    /** Its bytes then move as its twin's, so its leases are taken to be free. */
    boolean isDuplicate;

    Tensor(long byteSize, boolean isSourced) {
      this.byteSize = byteSize;
      this.isSourced = isSourced;
    }

    void cutAt(long offset) {
      pieces.computeIfAbsent(offset, _ -> new Piece()).isZeros = !isSourced;
    }
  }

  private record Use(Tensor tensor, long start, long end, LogEvent.Access access) {}

  private sealed interface Step {
    List<Use> uses();
  }

  /** A device lease, and the run's sums up to it. */
  private record Lease(List<Use> uses, long roomBytes, long uploadedBytes, double leasedBytes)
      implements Step {}

  /** New contents that are not on the device. */
  private record Replacement(List<Use> uses) implements Step {}

  private final Map<Long, Tensor> open = new HashMap<>();
  private final List<Step> steps = new ArrayList<>();
  private long uploadedBytes;
  private double leasedBytes;
  private long work;

  /**
   * Takes the next event.
   *
   * @param roomBytes what the device budget leaves for tensors now
   */
  void add(LogEvent event, long roomBytes) {
    if (event instanceof LogEvent.Leased e && e.stream() != LogEvent.NONE) {
      leasedBytes += (double) Script.bytesOf(e);
    }
    if (work > MOST_USES) {
      return;
    }
    switch (event) {
      case LogEvent.Dropped _ -> work = MOST_USES + 1;
      case LogEvent.Transferred e when e.route() == LogEvent.Route.UPLOAD ->
          uploadedBytes += e.range().byteSize();
      // The log does not say which of a region's bytes a lease needed.
      case LogEvent.TensorCreated e when Script.isRegion(e) -> work = MOST_USES + 1;
      case LogEvent.TensorCreated e when !Script.isBlock(e) ->
          open.put(e.tensor(), new Tensor(e.byteSize(), e.sourced()));
      case LogEvent.TensorClosed e -> open.remove(e.tensor());
      case LogEvent.TensorShared e -> share(e);
      case LogEvent.Requested e when e.call() == LogEvent.Call.COPY_IN -> replace(e.ranges());
      case LogEvent.Leased e when e.stream() == LogEvent.NONE ->
          replace(
              e.uses().stream()
                  .filter(use -> use.access() != LogEvent.Access.READ)
                  .map(LogEvent.Use::range)
                  .toList());
      case LogEvent.Leased e -> {
        List<Use> uses = new ArrayList<>();
        e.uses().forEach(use -> cut(use.range(), use.access()).ifPresent(uses::add));
        keep(new Lease(uses, roomBytes, uploadedBytes, leasedBytes));
      }
      default -> {}
    }
  }

  private void share(LogEvent.TensorShared event) {
    Tensor tensor = open.get(event.tensor());
    if (tensor != null) {
      tensor.isDuplicate = event.twin() != LogEvent.NONE;
      replace(List.of(new LogEvent.Range(event.tensor(), 0, tensor.byteSize)));
    }
  }

  private void replace(List<LogEvent.Range> ranges) {
    List<Use> uses = new ArrayList<>();
    ranges.forEach(range -> cut(range, LogEvent.Access.WRITE).ifPresent(uses::add));
    if (!uses.isEmpty()) {
      keep(new Replacement(uses));
    }
  }

  private void keep(Step step) {
    steps.add(step);
    work += Math.max(1, step.uses().size());
  }

  /** Empty for what is free, or makes no sense. */
  private Optional<Use> cut(LogEvent.Range range, LogEvent.Access access) {
    Tensor tensor = open.get(range.tensor());
    if (tensor == null
        || tensor.isDuplicate
        || range.start() < 0
        || range.byteSize() <= 0
        || range.byteSize() > tensor.byteSize - range.start()) {
      return Optional.empty();
    }
    Use use = new Use(tensor, range.start(), range.start() + range.byteSize(), access);
    tensor.cutAt(use.start);
    tensor.cutAt(use.end);
    return Optional.of(use);
  }

  /** Called once, after the last event. Empty if no device lease is covered. */
  Optional<UploadBound> finish() {
    LeastUploads least = new LeastUploads();
    Lease last = null;
    long pieceCount = 0;
    for (int next = 0; next < steps.size() && pieceCount <= MOST_USES; next++) {
      pieceCount += play(next, least, MOST_USES - pieceCount);
      if (pieceCount <= MOST_USES && steps.get(next) instanceof Lease lease) {
        least.endLease(lease.roomBytes);
        last = lease;
      }
    }
    boolean isWhole = work <= MOST_USES && pieceCount <= MOST_USES;
    steps.clear();
    open.clear();
    if (last == null || last.leasedBytes <= 0) {
      return Optional.empty();
    }
    long uploaded = Math.max(0, isWhole ? uploadedBytes : last.uploadedBytes);
    // What a run achieved is possible, whatever the log leaves out.
    long leastBytes = Math.clamp(least.fromEmpty(), 0L, uploaded);
    return Optional.of(new Bound(uploaded, leastBytes, last.leasedBytes / leasedBytes));
  }

  /** Returns the number of the step's pieces, and stops as soon as that is over the limit. */
  private long play(int number, LeastUploads least, long mostPieces) {
    Step step = steps.get(number);
    long count = 0;
    for (Use use : step.uses()) {
      for (Map.Entry<Long, Piece> entry : use.tensor.pieces.subMap(use.start, use.end).entrySet()) {
        if (++count > mostPieces) {
          return count;
        }
        Piece piece = entry.getValue();
        long byteSize = use.tensor.pieces.higherKey(entry.getKey()) - entry.getKey();
        if (step instanceof Replacement) {
          piece.contents = new Object();
        } else if (piece.lastStep != number) {
          if (piece.isZeros || use.access == LogEvent.Access.WRITE) {
            least.write(piece.contents, byteSize);
          } else {
            least.read(piece.contents, byteSize);
          }
        }
        piece.lastStep = number;
        piece.isZeros &= use.access == LogEvent.Access.READ;
      }
    }
    return count;
  }
}
