package dev.headroom.telemetry.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.ArrayDeque;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;

/**
 * A logger for code that may hold a lock, or that others wait for. A handler is the program's code:
 * it may call the runtime, or wait for a thread that does. So messages reach it in order on another
 * thread, which exists only while some are waiting.
 */
public final class DeferredLog implements System.Logger {
  /** Beyond this many waiting messages, a handler has stopped answering, and more are dropped. */
  private static final int MOST_WAITING = 10_000;

  private static final long FLUSH_MILLIS = 1000;
  private static final Delivery DELIVERY = new Delivery();

  private final System.Logger target;

  private DeferredLog(System.Logger target) {
    this.target = target;
  }

  public static System.Logger of(Class<?> source) {
    return new DeferredLog(System.getLogger(source.getName()));
  }

  /** Gives the handlers a little time for what has been logged. The caller holds no lock. */
  public static void flush() {
    Threads.awaitEnd(DELIVERY.thread(), FLUSH_MILLIS);
  }

  @Override
  public String getName() {
    return target.getName();
  }

  @Override
  public boolean isLoggable(Level level) {
    return target.isLoggable(level);
  }

  @Override
  public void log(
      Level level,
      @Nullable ResourceBundle bundle,
      @Nullable String message,
      @Nullable Throwable thrown) {
    if (isLoggable(level)) {
      DELIVERY.add(() -> target.log(level, bundle, message, thrown));
    }
  }

  @Override
  public void log(
      Level level,
      @Nullable ResourceBundle bundle,
      @Nullable String format,
      @Nullable Object @Nullable ... parameters) {
    if (isLoggable(level)) {
      DELIVERY.add(() -> target.log(level, bundle, format, parameters));
    }
  }

  /** Its monitor is a leaf. */
  private static final class Delivery {
    @GuardedBy("this")
    private final ArrayDeque<Runnable> waiting = new ArrayDeque<>();

    @GuardedBy("this")
    private @Nullable Thread thread;

    synchronized @Nullable Thread thread() {
      return thread;
    }

    synchronized void add(Runnable message) {
      if (waiting.size() < MOST_WAITING) {
        waiting.add(message);
      }
      if (thread == null) {
        // Not a daemon, so that a program's last warning is not lost when main returns.
        thread = Thread.ofPlatform().name("headroom-messages").daemon(false).start(this::run);
      }
    }

    private synchronized @Nullable Runnable next() {
      if (waiting.isEmpty()) {
        thread = null;
      }
      return waiting.poll();
    }

    private void run() {
      for (Runnable message = next(); message != null; message = next()) {
        try {
          message.run();
        } catch (RuntimeException | Error e) {
          Thread self = Thread.currentThread();
          self.getUncaughtExceptionHandler().uncaughtException(self, e);
        }
      }
    }
  }
}
