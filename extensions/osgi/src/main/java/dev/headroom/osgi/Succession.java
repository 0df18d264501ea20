package dev.headroom.osgi;

import dev.headroom.Headroom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The runtime that holds one configuration's scopes now, and the earlier ones that still hold some.
 * Its monitor is held while scopes move, and never while consumers are told of a change.
 */
final class Succession {
  private static final System.Logger LOG = System.getLogger(Succession.class.getName());

  /** A move that failed may have copied much, as onto a full disk, and will probably fail again. */
  private static final Duration RETRY_AFTER_FAILURE = Duration.ofSeconds(30);

  private final String pid;
  private final List<Open> earlier = new ArrayList<>();
  private volatile @Nullable Open current;
  private long nextTry = System.nanoTime();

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
      List<String> obstacles;
      try {
        obstacles = old.runtime().moveTo(next.runtime(), drainLimit);
      } catch (RuntimeException | LinkageError e) {
        close(next);
        throw e;
      }
      if (obstacles.isEmpty()) {
        close(old);
      } else {
        earlier.add(old);
        LOG.log(
            System.Logger.Level.WARNING,
            "%s: the drain limit has passed. These take no new work, and keep the old device open, until that is closed: %s"
                .formatted(pid, String.join("; ", obstacles)));
      }
    }
    current = next;
    nextTry = System.nanoTime();
  }

  /** Goes on with a new runtime, although the scopes could not move yet. */
  synchronized void leaveBehind(Open next) {
    if (current != null) {
      earlier.add(current);
    }
    current = next;
    nextTry = System.nanoTime() + RETRY_AFTER_FAILURE.toNanos();
  }

  /** Moves the scopes that stayed behind and are idle now. True if none is left behind. */
  synchronized boolean catchUp() {
    earlier.forEach(old -> old.recipe().outliveBundles());
    if (System.nanoTime() - nextTry >= 0) {
      earlier.removeIf(this::finish);
    }
    return earlier.isEmpty();
  }

  private boolean finish(Open old) {
    try {
      Headroom target = Objects.requireNonNull(current).runtime();
      if (old.runtime().moveTo(target, Duration.ZERO).isEmpty()) {
        close(old);
        return true;
      }
    } catch (RuntimeException | LinkageError e) {
      nextTry = System.nanoTime() + RETRY_AFTER_FAILURE.toNanos();
      LOG.log(
          System.Logger.Level.ERROR,
          "%s: scopes still cannot leave their old runtime. %s".formatted(pid, e.getMessage()));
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
