package dev.headroom.telemetry.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.telemetry.AllocationStacks;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakListener;
import dev.headroom.telemetry.LeakReport.Occasion;
import dev.headroom.telemetry.log.LogEvent;
import java.lang.System.Logger.Level;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Samples allocation stacks, notices dropped buffers, and sends leak reports on their way. */
public final class Leaks {
  private static final System.Logger LOG = DeferredLog.of(Leaks.class);

  /** After warnings about so many places, more would not be read. */
  private static final int MOST_WARNED_SITES = 100;

  private static final long STOP_MILLIS = 1000;

  public final List<LeakListener> listeners = new CopyOnWriteArrayList<>();

  private final Recorder recorder;
  private final AllocationStacks stacks;

  /**
   * Whether the user asked for all stacks, and not only the debug mode, whose findings matter more.
   */
  private final boolean isHunting;

  private final ReferenceQueue<Object> dropped = new ReferenceQueue<>();
  private final Reference<Object> stopSignal = new WeakReference<>(this, dropped);

  /** Used by the thread alone. */
  private final Set<Leftovers.Site> warned = new HashSet<>();

  /** Apart, so that a busy loop of buffers cannot starve tensors and new peaks of samples. */
  private final Allowance anyBuffer = new Allowance();

  private final Allowance rarer = new Allowance();

  @GuardedBy("this")
  private @Nullable Thread thread;

  /** Follows a buffer's handle, for as long as the pool keeps it. */
  public abstract static class Watch extends WeakReference<Object> {
    protected Watch(Object handle, Leaks leaks) {
      super(handle, leaks.dropped);
      leaks.start();
    }

    /** Once the handle is gone: its memory, unless it was closed first. */
    protected abstract @Nullable Holding lost();
  }

  Leaks(Recorder recorder, AllocationStacks stacks, boolean debugsMemory) {
    this.recorder = recorder;
    this.stacks = debugsMemory ? AllocationStacks.ALL : stacks;
    isHunting = stacks == AllocationStacks.ALL;
  }

  public boolean keepsAllStacks() {
    return stacks == AllocationStacks.ALL;
  }

  /** The caller's stack, if one is due, for a tensor or for a buffer off the fast path. */
  public @Nullable Origin sample() {
    return sample(rarer);
  }

  /** The same, for a buffer on any path. */
  public @Nullable Origin sampleBuffer() {
    return sample(anyBuffer);
  }

  private @Nullable Origin sample(Allowance allowance) {
    boolean isDue = stacks == AllocationStacks.SAMPLED ? allowance.trySpend() : keepsAllStacks();
    return isDue ? new Origin() : null;
  }

  /** Whether anyone would hear of what closing frees. */
  public boolean isHeard() {
    return !listeners.isEmpty() || isHunting || LOG.isLoggable(Level.DEBUG);
  }

  /** Logs a report, and tells the listeners. The caller holds no lock. */
  public void report(Occasion occasion, List<Holding> holdings) {
    log(occasion, holdings).run();
  }

  /**
   * Logs a report, and returns the call to the listeners. Letting a scope free what is left is
   * normal use, so it is a warning only to a leak hunter.
   */
  public Runnable log(Occasion occasion, List<Holding> holdings) {
    if (holdings.isEmpty()) {
      return () -> {};
    }
    Leftovers report = new Leftovers(occasion, holdings);
    if (occasion.equals(Occasion.UNREACHABLE) ? hasNewSite(holdings) : isHunting) {
      String text = report.toString();
      LOG.log(Level.WARNING, text);
      recorder.noticed(LogEvent.Trouble.LEAK, text);
    } else {
      LOG.log(Level.DEBUG, report);
    }
    List<LeakListener> told = List.copyOf(listeners);
    return () -> tell(told, report);
  }

  private static void tell(List<LeakListener> listeners, Leftovers report) {
    for (LeakListener listener : listeners) {
      try {
        listener.onLeak(report);
      } catch (RuntimeException | AssertionError e) {
        LOG.log(Level.WARNING, "A leak listener failed", e);
      }
    }
  }

  private boolean hasNewSite(List<Holding> holdings) {
    boolean any = false;
    for (Holding holding : holdings) {
      any |= warned.size() < MOST_WARNED_SITES && warned.add(Leftovers.Site.of(holding));
    }
    return any;
  }

  private synchronized void start() {
    if (thread == null) {
      thread = Thread.ofPlatform().name("headroom-leaks").daemon().start(this::run);
    }
  }

  private void run() {
    boolean stopped = false;
    while (!stopped) {
      List<Holding> lost = new ArrayList<>();
      for (Reference<?> gone = next(); gone != null; gone = dropped.poll()) {
        Holding holding = gone instanceof Watch watch ? watch.lost() : null;
        if (holding != null) {
          lost.add(holding);
        }
        stopped |= gone.equals(stopSignal);
      }
      report(Occasion.UNREACHABLE, lost);
    }
  }

  private @Nullable Reference<?> next() {
    try {
      return dropped.remove();
    } catch (InterruptedException _) {
      // A listener may have set it; only closing ends this thread.
      return null;
    }
  }

  void close() {
    stopSignal.enqueue();
    Thread started;
    synchronized (this) {
      started = thread;
    }
    Threads.awaitEnd(started, STOP_MILLIS);
    listeners.clear();
  }
}
