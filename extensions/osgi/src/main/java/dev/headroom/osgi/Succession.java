package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.MoveResult;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The runtime that holds one configuration's scopes now, and the earlier ones that still hold some.
 * Its monitor is held while scopes move, and never while consumers are told of a change.
 */
final class Succession {
  private static final System.Logger LOG = System.getLogger(Succession.class.getName());

  private final String pid;
  private final List<Open> earlier = new ArrayList<>();
  private volatile @Nullable Open current;

  /** Set while the current runtime is retired, and has nowhere to go. */
  private volatile @Nullable Retry stranded;

  /** The earlier runtimes whose last move to the current one failed. */
  private final Map<Open, Retry> failed = new HashMap<>();

  /** A runtime, and what it was made of. */
  record Open(Headroom runtime, Recipe recipe) {
    Open(Recipe recipe) {
      this(recipe.open(), recipe);
    }
  }

  Succession(String pid) {
    this.pid = pid;
  }

  @Nullable Open current() {
    return current;
  }

  /** Uses the current runtime, which does not change meanwhile. */
  synchronized <T> T withCurrent(Function<Headroom, T> use) {
    if (current == null) {
      throw new IllegalStateException("The runtime of %s is closed".formatted(pid));
    }
    return use.apply(current.runtime());
  }

  /** Moves the scopes into a new runtime. If that throws, the new one is closed. */
  synchronized void moveTo(Open next, Duration drainLimit) {
    Open old = current;
    if (old != null) {
      MoveResult result;
      try {
        result = old.runtime().moveTo(next.runtime(), drainLimit);
      } catch (RuntimeException | LinkageError e) {
        close(next);
        throw e;
      }
      if (result.isComplete()) {
        close(old);
      } else {
        earlier.add(old);
        LOG.log(
            System.Logger.Level.WARNING,
            "%s: the drain limit has passed. These take no new work, and keep the old device open, until that is closed: %s"
                .formatted(
                    pid,
                    result.obstacles().stream()
                        .map(Object::toString)
                        .collect(Collectors.joining("; "))));
      }
    }
    current = next;
    stranded = null;
    failed.clear();
  }

  /**
   * Keeps the scopes in the current runtime, which they should leave and cannot. No other opens
   * beside it, so its budgets stay the only ones.
   */
  synchronized void strand(String reason, Throwable failure) {
    Open kept = Objects.requireNonNull(current);
    kept.runtime().retire(reason);
    stranded = new Retry(failure, List.of(kept.runtime()));
  }

  boolean isStranded() {
    return stranded != null;
  }

  /** Whether the current runtime is stranded, and a move out of it is worth another try. */
  synchronized boolean mayGetFree() {
    Retry retry = stranded;
    return retry != null && retry.isDue();
  }

  /** Moves the scopes that stayed behind and are idle now. True if none is left behind. */
  synchronized boolean catchUp() {
    all().forEach(open -> open.recipe().outliveBundles());
    if (!isStranded()) {
      earlier.removeIf(this::finish);
    }
    return earlier.isEmpty() && !isStranded();
  }

  private boolean finish(Open old) {
    Retry retry = failed.get(old);
    if (retry != null && !retry.isDue()) {
      return false;
    }
    failed.remove(old);
    Headroom target = Objects.requireNonNull(current).runtime();
    try {
      if (old.runtime().moveTo(target, Duration.ZERO).isComplete()) {
        close(old);
        return true;
      }
    } catch (RuntimeException | LinkageError e) {
      failed.put(old, new Retry(e, List.of(old.runtime(), target)));
      LOG.log(
          System.Logger.Level.ERROR,
          "%s: scopes stay in their old runtime, where they can be read. %s"
              .formatted(pid, e.getMessage()));
    }
    return false;
  }

  /** Loads what the runtimes need in order to close after any bundle has been refreshed. */
  synchronized void outliveEveryBundle() {
    Provider.loadEveryClassBeside(Succession.class);
    Provider.loadEveryClassBeside(Headroom.class);
    all().forEach(open -> open.recipe().outliveEveryBundle());
  }

  /** Closes every runtime. No scope is left. */
  synchronized void closeAll() {
    all().forEach(this::close);
    earlier.clear();
    failed.clear();
    stranded = null;
    current = null;
  }

  private List<Open> all() {
    List<Open> all = new ArrayList<>(earlier);
    if (current != null) {
      all.add(current);
    }
    return all;
  }

  private void close(Open open) {
    try {
      open.runtime().close();
    } catch (RuntimeException | LinkageError e) {
      LOG.log(System.Logger.Level.ERROR, "%s: closing a runtime failed: %s".formatted(pid, e));
    }
  }
}
