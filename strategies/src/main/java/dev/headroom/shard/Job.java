package dev.headroom.shard;

import dev.headroom.internal.Providers;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * This process's part in a group of ranks. Whoever joins closes it. Any thread may call it.
 *
 * {@snippet :
 * try (Job job = Job.join(1)) { // under mpiexec, one rank of many
 *   job.run(rank -> rank.allGather("rows", countRows()));
 * }
 * }
 */
public final class Job implements AutoCloseable {
  /** Each is a thread, and no machine has nearly so many devices. */
  private static final int MOST_LOCAL_RANKS = 1024;

  private static final String MPI = "mpi";

  private static final String WAY_OUT = "; for processes that run alone, set HEADROOM_MPI to none";

  private final String provider;
  private final List<Communicator> ranks;

  private Job(String provider, List<Transport> transports) {
    LocalRanks local = new LocalRanks(transports.size());
    this.provider = provider;
    this.ranks = transports.stream().<Communicator>map(each -> new Member(each, local)).toList();
  }

  /**
   * Joins the job of the launcher that started this process, such as {@code mpiexec}. If there is
   * none, it makes a job within this process.
   *
   * <p>A process whose environment shows it to be one of several never runs alone by accident. If
   * no provider knows its launcher, the variable {@code HEADROOM_MPI} or the property {@code
   * headroom.mpi} must name an MPI library that does, or be {@code none}.
   *
   * @param ranks how many ranks this process is to hold
   * @throws IllegalArgumentException if the provider cannot hold that many in a process
   * @throws CollectiveException if no provider knows the launcher, the provider is unavailable, or
   *     connecting fails
   */
  public static Job join(int ranks) {
    Providers<Collectives> providers = load();
    Optional<Collectives> launched = launched(providers);
    Optional<Peers> peers = peers();
    if (launched.isPresent() || peers.isEmpty()) {
      return join(launched.orElseGet(() -> providers.named(Collectives.IN_PROCESS)), ranks);
    }
    if (!isSentToMpi(providers)) {
      throw new CollectiveException(
          "A launcher started this process as one of several (%s), but no provider knows it. %s"
              .formatted(
                  peers.get().evidence(),
                  (hasMpi(providers)
                          ? "Use mpiexec or srun, or set HEADROOM_MPI to that launcher's MPI library"
                          : "For mpiexec or srun, add headroom-mpi to the program")
                      + WAY_OUT));
    }
    return join(providers.named(MPI), ranks);
  }

  /**
   * Joins through the provider of a name, in any letter case.
   *
   * @throws IllegalArgumentException if there is none of that name
   */
  public static Job join(String provider, int ranks) {
    return join(load().named(provider), ranks);
  }

  /** Joins through a provider that is passed in. */
  public static Job join(Collectives provider, int ranks) {
    if (ranks < 1 || ranks > MOST_LOCAL_RANKS) {
      throw new IllegalArgumentException(
          "A process holds from 1 to %d ranks, not %d".formatted(MOST_LOCAL_RANKS, ranks));
    }
    Optional<String> reason = unavailableReason(provider);
    if (reason.isPresent()) {
      throw new CollectiveException(
          "The %s provider is unavailable: %s".formatted(provider.name(), reason.get()));
    }
    Job job = new Job(provider.name(), provider.connect(ranks));
    Optional<Peers> peers = peers();
    // MPI makes a job of one wherever it does not understand the launcher.
    if (job.provider.equals(MPI)
        && job.ranks.getFirst().size() == 1
        && !isLaunched(provider)
        && peers.isPresent()) {
      job.close();
      throw new CollectiveException(
          "A launcher started this process as one of several (%s), but MPI sees it alone. Use mpiexec or srun%s"
              .formatted(peers.get().evidence(), WAY_OUT));
    }
    return job;
  }

  /** This process's rank if a launcher started it, which is known without joining. */
  public static OptionalInt launchedRank() {
    Providers<Collectives> providers = load();
    return launched(providers)
        .map(Collectives::launchedRank)
        .orElseGet(
            () ->
                peers().filter(_ -> isSentToMpi(providers)).stream()
                    .mapToInt(Peers::rank)
                    .findFirst());
  }

  private static Optional<Peers> peers() {
    return mpiSetting().equalsIgnoreCase("none") ? Optional.empty() : Peers.in(System.getenv());
  }

  private static String mpiSetting() {
    return System.getProperty("headroom.mpi", System.getenv().getOrDefault("HEADROOM_MPI", ""))
        .strip();
  }

  private static boolean isSentToMpi(Providers<Collectives> providers) {
    return !mpiSetting().isEmpty() && hasMpi(providers);
  }

  private static boolean hasMpi(Providers<Collectives> providers) {
    return providers.all().stream().anyMatch(each -> each.name().equals(MPI));
  }

  private static Providers<Collectives> load() {
    return Providers.load(Collectives.class, "collectives provider", Collectives::name, List.of());
  }

  private static Optional<Collectives> launched(Providers<Collectives> providers) {
    return providers.all().stream().filter(Job::isLaunched).findFirst();
  }

  /** A broken provider must not keep the others from being used. */
  private static boolean isLaunched(Collectives provider) {
    try {
      return provider.launchedRank().isPresent();
    } catch (RuntimeException | LinkageError e) {
      return false;
    }
  }

  private static Optional<String> unavailableReason(Collectives provider) {
    try {
      return provider.unavailableReason();
    } catch (RuntimeException | LinkageError e) {
      return Optional.of("probing it threw " + e);
    }
  }

  /** The name of the provider. */
  public String provider() {
    return provider;
  }

  /** The ranks that this process holds, in order. */
  public List<Communicator> ranks() {
    return ranks;
  }

  /**
   * Runs the work on each of this process's ranks: the first on this thread, and the others on one
   * each. If it throws on any, that rank {@linkplain Communicator#abort aborts}. It returns once
   * the work has ended on every rank of the job, so the work must not close its rank.
   *
   * @return the results of this process's ranks, in order
   * @throws RuntimeException what the work threw, in preference to the {@link CollectiveException}s
   *     that this caused on other ranks
   */
  public <T extends @Nullable Object> List<T> run(Function<Communicator, T> work) {
    AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    List<CompletableFuture<T>> results = new ArrayList<>();
    for (Communicator rank : ranks.reversed()) {
      CompletableFuture<T> result = new CompletableFuture<>();
      results.addFirst(result);
      Runnable task = () -> runOn(rank, work, result, failure);
      if (rank.rank() == ranks.getFirst().rank()) {
        task.run();
      } else {
        Thread.ofPlatform().name("headroom-rank-" + rank.rank()).start(task);
      }
    }
    var _ =
        CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new))
            .exceptionally(_ -> null)
            .join();
    switch (failure.get()) {
      case null -> {}
      case RuntimeException e -> throw e;
      case Error e -> throw e;
      case Throwable e -> throw new CollectiveException(e.toString(), e);
    }
    List<T> values = new ArrayList<>();
    results.forEach(result -> values.add(result.join()));
    return Collections.unmodifiableList(values);
  }

  private static <T extends @Nullable Object> void runOn(
      Communicator rank,
      Function<Communicator, T> work,
      CompletableFuture<T> result,
      AtomicReference<@Nullable Throwable> failure) {
    try {
      T value = work.apply(rank);
      rank.barrier("the end of the work");
      result.complete(value);
    } catch (Throwable e) {
      failure.updateAndGet(
          earlier -> earlier == null || (isEcho(earlier) && !isEcho(e)) ? e : earlier);
      try {
        rank.abort(e);
      } finally {
        result.completeExceptionally(e);
      }
    }
  }

  private static boolean isEcho(Throwable failure) {
    return failure instanceof CollectiveException;
  }

  /**
   * Closes this process's ranks, and waits for those of other processes to close. Closing twice
   * does nothing.
   *
   * @throws CollectiveException if they make another call instead
   */
  @Override
  public void close() {
    ranks.forEach(Communicator::close);
  }
}
