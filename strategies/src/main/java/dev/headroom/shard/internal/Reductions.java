package dev.headroom.shard.internal;

import dev.headroom.api.ElementType;
import dev.headroom.api.Tensor;
import dev.headroom.shard.Reduction;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Decides which gradients travel alone and which share a bucket. On the user's thread. */
final class Reductions {
  private static final Set<ElementType> SUMMABLE =
      Set.of(ElementType.FLOAT32, ElementType.FLOAT16, ElementType.BFLOAT16);

  /** Sharing costs two copies, which pays only if it saves several messages. */
  private static final int FEWEST_IN_A_BUCKET = 4;

  private final Scatter scatter;
  private final Courier courier;
  private final Workspace workspace;
  private final List<Pending> bucket = new ArrayList<>();
  private long bucketBytes;

  Reductions(Scatter scatter) {
    this.scatter = scatter;
    courier = scatter.courier();
    workspace = scatter.workspace();
  }

  /** Starts a reduction into a running total, or into a new tensor if there is none. */
  Reduction start(Part part, Tensor gradient, @Nullable Tensor total) {
    check(part, gradient, total);

    Tensor sum =
        total != null
            ? total
            : workspace.tensor(part.label() + ".sum", ElementType.FLOAT32, part.owned().count());
    Contribution contribution = new Contribution(part, gradient, sum, total != null);
    Pending pending = new Pending(contribution);
    scatter.reach().prepare(gradient);
    long capacity = scatter.limits().bucketBytes();
    if (contribution.floatBytes() >= capacity / FEWEST_IN_A_BUCKET) {
      pending.sent = courier.send(() -> scatter.sendAlone(contribution));
      return pending;
    }
    // One lease takes a whole bucket, and cannot write ranges that overlap.
    long bytes = Math.max(Limits.LEAST_TENSOR_BYTES, contribution.floatBytes());
    if (bucketBytes + bytes > capacity
        || bucket.stream().anyMatch(other -> other.contribution.part().overlaps(part))) {
      sendBucket();
    }
    bucket.add(pending);
    bucketBytes += bytes;
    return pending;
  }

  /** Closing cannot send a bucket: a rank that closes after a failure would be the only one to. */
  void requireTotalsComplete() {
    for (Pending pending : bucket) {
      if (pending.contribution.adds()) {
        throw new IllegalStateException(
            "The total '%s' lacks a gradient that was still in a bucket; call endPass() before closing"
                .formatted(pending.contribution.sum().name()));
      }
    }
  }

  void sendBucket() {
    if (!bucket.isEmpty()) {
      List<Contribution> all = bucket.stream().map(pending -> pending.contribution).toList();
      CompletableFuture<?> sent = courier.send(() -> scatter.sendBucket(all));
      bucket.forEach(pending -> pending.sent = sent);
      bucket.clear();
      bucketBytes = 0;
    }
  }

  private void check(Part part, Tensor gradient, @Nullable Tensor total) {
    requireLocal(gradient, "gradient");
    if (!SUMMABLE.contains(gradient.elementType())) {
      throw new IllegalArgumentException(
          "Gradient '%s' is %s; make it float32, float16 or bfloat16"
              .formatted(gradient.name(), gradient.elementType()));
    }
    if (gradient.shape().elementCount() != part.range().count()) {
      throw new IllegalArgumentException(
          "Gradient '%s' has %d elements, and '%s' has %d; give this rank's gradient of all of them"
              .formatted(
                  gradient.name(),
                  gradient.shape().elementCount(),
                  part.label(),
                  part.range().count()));
    }
    if (total == null) {
      return;
    }
    requireLocal(total, "total");
    if (!total.elementType().equals(ElementType.FLOAT32)
        || total.shape().elementCount() != part.owned().count()) {
      throw new IllegalArgumentException(
          "The total '%s' is %s %s; make it float32, with the %d elements of this rank's shard of '%s'"
              .formatted(
                  total.name(),
                  total.elementType(),
                  total.shape(),
                  part.owned().count(),
                  part.label()));
    }
  }

  private void requireLocal(Tensor tensor, String role) {
    if (!workspace.store().contains(tensor)) {
      throw new IllegalArgumentException(
          "The %s '%s' is not an open tensor of this rank's local store"
              .formatted(role, tensor.name()));
    }
  }

  private final class Pending implements Reduction {
    final Contribution contribution;
    @Nullable CompletableFuture<?> sent;

    Pending(Contribution contribution) {
      this.contribution = contribution;
    }

    @Override
    public boolean isInBucket() {
      return sent == null;
    }

    @Override
    public Tensor await() {
      while (sent == null) {
        contribution.part().whole().store.requireSound();
        sendBucket();
      }
      var _ = courier.await(sent);
      return contribution.sum();
    }
  }
}
