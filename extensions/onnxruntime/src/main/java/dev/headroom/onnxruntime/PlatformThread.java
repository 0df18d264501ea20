package dev.headroom.onnxruntime;

import ai.onnxruntime.OrtException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the engine off virtual threads. One that waits inside an allocation pins its carrier, which
 * the thread that it waits for may need.
 */
final class PlatformThread {
  private PlatformThread() {}

  static void run(Runnable work) {
    try {
      call(
          () -> {
            work.run();
            return true;
          });
    } catch (OrtException e) {
      throw new AssertionError("The work throws no checked exception", e);
    }
  }

  static <T extends @Nullable Object> T call(EngineCall<T> work) throws OrtException {
    if (!Thread.currentThread().isVirtual()) {
      return work.call();
    }
    FutureTask<T> task = new FutureTask<T>(work::call);
    Thread worker = Thread.ofPlatform().name("headroom-onnx").daemon().start(task);
    boolean wasInterrupted = false;
    try {
      while (true) {
        try {
          return task.get();
        } catch (InterruptedException _) {
          // The engine still reads the caller's inputs.
          wasInterrupted = true;
          worker.interrupt();
        }
      }
    } catch (ExecutionException e) {
      switch (e.getCause()) {
        case OrtException cause -> throw cause;
        case RuntimeException cause -> throw cause;
        case Error cause -> throw cause;
        case null, default -> throw new IllegalStateException(e);
      }
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
