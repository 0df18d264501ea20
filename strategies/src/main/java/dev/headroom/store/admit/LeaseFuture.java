package dev.headroom.store.admit;

import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * A lease's future. A stage that times out or is cancelled skips its action, which was to close the
 * lease. If every stage chained to this one does so, it withdraws the request or closes the lease.
 */
final class LeaseFuture<L> extends CompletableFuture<L> {
  private final Runnable closeLease;

  /** The stages whose action has had the lease, or may yet. */
  private final AtomicInteger takers = new AtomicInteger();

  LeaseFuture(Runnable closeLease) {
    this.closeLease = closeLease;
  }

  private <U> CompletableFuture<U> watch(Function<Taker, CompletableFuture<U>> chain) {
    Taker taker = new Taker();
    takers.incrementAndGet();
    CompletableFuture<U> stage = chain.apply(taker);
    var _ =
        stage.whenComplete(
            (_, _) -> {
              if (taker.decide() && takers.decrementAndGet() == 0) {
                abandon();
              }
            });
    return stage;
  }

  private void abandon() {
    cancel(false);
    if (!isCompletedExceptionally()) {
      closeLease.run();
    }
  }

  /** Either one stage's action starts, or the stage ends without it, whichever comes first. */
  private static final class Taker {
    private final AtomicBoolean isDecided = new AtomicBoolean();

    boolean decide() {
      return isDecided.compareAndSet(false, true);
    }

    private <A> A take(A value) {
      if (!decide()) {
        throw new CancellationException("The stage has ended");
      }
      return value;
    }

    <A> Consumer<A> consumer(Consumer<A> action) {
      Objects.requireNonNull(action);
      return value -> action.accept(take(value));
    }

    <A, R> Function<A, R> function(Function<A, R> action) {
      Objects.requireNonNull(action);
      return value -> action.apply(take(value));
    }

    <A, B> BiConsumer<A, B> biConsumer(BiConsumer<A, B> action) {
      Objects.requireNonNull(action);
      return (value, failure) -> action.accept(take(value), failure);
    }

    <A, B, R> BiFunction<A, B, R> biFunction(BiFunction<A, B, R> action) {
      Objects.requireNonNull(action);
      return (value, failure) -> action.apply(take(value), failure);
    }
  }

  @Override
  public CompletableFuture<Void> thenAccept(Consumer<? super L> action) {
    return watch(taker -> super.thenAccept(taker.consumer(action)));
  }

  @Override
  public CompletableFuture<Void> thenAcceptAsync(Consumer<? super L> action) {
    return thenAcceptAsync(action, defaultExecutor());
  }

  @Override
  public CompletableFuture<Void> thenAcceptAsync(Consumer<? super L> action, Executor executor) {
    return watch(taker -> super.thenAcceptAsync(taker.consumer(action), executor));
  }

  @Override
  public <U> CompletableFuture<U> thenApply(Function<? super L, ? extends U> action) {
    return watch(taker -> super.thenApply(taker.function(action)));
  }

  @Override
  public <U> CompletableFuture<U> thenApplyAsync(Function<? super L, ? extends U> action) {
    return thenApplyAsync(action, defaultExecutor());
  }

  @Override
  public <U> CompletableFuture<U> thenApplyAsync(
      Function<? super L, ? extends U> action, Executor executor) {
    return watch(taker -> super.thenApplyAsync(taker.function(action), executor));
  }

  @Override
  public <U> CompletableFuture<U> thenCompose(
      Function<? super L, ? extends CompletionStage<U>> action) {
    return watch(taker -> super.thenCompose(taker.function(action)));
  }

  @Override
  public <U> CompletableFuture<U> thenComposeAsync(
      Function<? super L, ? extends CompletionStage<U>> action) {
    return thenComposeAsync(action, defaultExecutor());
  }

  @Override
  public <U> CompletableFuture<U> thenComposeAsync(
      Function<? super L, ? extends CompletionStage<U>> action, Executor executor) {
    return watch(taker -> super.thenComposeAsync(taker.function(action), executor));
  }

  @Override
  public <U> CompletableFuture<U> handle(BiFunction<? super L, Throwable, ? extends U> action) {
    return watch(taker -> super.handle(taker.biFunction(action)));
  }

  @Override
  public <U> CompletableFuture<U> handleAsync(
      BiFunction<? super L, Throwable, ? extends U> action) {
    return handleAsync(action, defaultExecutor());
  }

  @Override
  public <U> CompletableFuture<U> handleAsync(
      BiFunction<? super L, Throwable, ? extends U> action, Executor executor) {
    return watch(taker -> super.handleAsync(taker.biFunction(action), executor));
  }

  @Override
  public CompletableFuture<L> whenComplete(BiConsumer<? super L, ? super Throwable> action) {
    return watch(taker -> super.whenComplete(taker.biConsumer(action)));
  }

  @Override
  public CompletableFuture<L> whenCompleteAsync(BiConsumer<? super L, ? super Throwable> action) {
    return whenCompleteAsync(action, defaultExecutor());
  }

  @Override
  public CompletableFuture<L> whenCompleteAsync(
      BiConsumer<? super L, ? super Throwable> action, Executor executor) {
    return watch(taker -> super.whenCompleteAsync(taker.biConsumer(action), executor));
  }
}
