package dev.headroom.it.threads;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.telemetry.MemoryCorruptionException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Log handlers, listeners and attached resources may use the runtime. Each here waits for another
 * thread to do so, as it would behind a lock of its own that such a thread holds.
 */
@Timeout(60)
class CallbackTest {
  private static final int BYTES = 4096;

  private final Logger logger = Logger.getLogger("dev.headroom");
  private final BlockingQueue<String> handled = new LinkedBlockingQueue<>();
  private final Headroom runtime =
      Headroom.builder()
          .backend("host")
          .deviceBudget(new ByteSize(16 * BYTES))
          .hostBudget(ByteSize.parse("1MiB"))
          .diskBudget(new ByteSize(0))
          .debugMemory(true)
          .open();
  private final Scope scope = runtime.newScope("test");
  private final DeviceStream stream = runtime.device().newStream();

  private final Handler handler =
      new Handler() {
        @Override
        public void publish(LogRecord record) {
          boolean returned = returnsOnAnotherThread(CallbackTest.this::takeEveryLock);
          handled.add(returned ? record.getMessage() : "The handler hung");
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
      };

  @BeforeEach
  void listen() {
    logger.setLevel(Level.ALL);
    logger.setUseParentHandlers(false);
    logger.addHandler(handler);
  }

  @AfterEach
  void close() {
    logger.removeHandler(handler);
    runtime.close();
    logger.setUseParentHandlers(true);
    logger.setLevel(null);
  }

  private void takeEveryLock() {
    runtime.store().statistics();
    runtime.pool().statistics();
    runtime.diagnostics().held();
    try {
      scope.attach(() -> {});
    } catch (IllegalStateException _) {
      // Closed by now, which it took the scope's lock to find out.
    }
  }

  private static boolean returnsOnAnotherThread(Runnable call) {
    return CompletableFuture.runAsync(call, Thread::startVirtualThread)
        .thenApply(_ -> true)
        .completeOnTimeout(false, 5, TimeUnit.SECONDS)
        .join();
  }

  @Test
  void handlerOfARefusalMayUseTheRuntime() throws InterruptedException {
    Tensor huge = scope.tensor("huge", ElementType.UINT8, Shape.of(32 * BYTES));

    assertThatThrownBy(() -> runtime.store().lease(stream).write(huge).acquire())
        .isInstanceOf(OutOfBudgetException.class);

    assertThat(handled.take()).contains("huge");
  }

  @Test
  void handlerOfAStrayWriteMayUseTheRuntime() throws InterruptedException {
    Buffer buffer = scope.buffer(BYTES, stream);
    Host.segment(buffer, stream).reinterpret(BYTES + 1).fill((byte) 0);

    assertThatThrownBy(buffer::close).isInstanceOf(MemoryCorruptionException.class);

    assertThat(handled.take()).contains("past the end");
  }

  @Test
  void handlerOfAnAbandonedLeaseMayUseTheRuntime() throws InterruptedException {
    Tensor tensor = scope.tensor("tensor", ElementType.UINT8, Shape.of(BYTES));
    var _ = runtime.store().lease(stream).write(tensor).acquire();

    scope.abort(Duration.ZERO);

    assertThat(handled.take()).contains("left open");
  }

  /** As an executor does, whose closing waits for its tasks. */
  @Test
  void attachedResourceMayWaitForAThreadThatClosesTheScope() {
    AtomicBoolean returned = new AtomicBoolean();
    scope.attach(() -> returned.set(returnsOnAnotherThread(scope::close)));

    scope.close();

    assertThat(returned).isTrue();
  }

  @Test
  void leakListenerMayWaitForAThreadThatClosesTheRuntime() {
    AtomicBoolean returned = new AtomicBoolean();
    runtime
        .diagnostics()
        .addLeakListener(_ -> returned.set(returnsOnAnotherThread(runtime::close)));
    scope.tensor("left", ElementType.UINT8, Shape.of(1));

    runtime.close();

    assertThat(returned).isTrue();
  }

  @Test
  void internalsLogThroughTheDeferredLogAlone() throws IOException {
    try (Stream<Path> files = Files.walk(Path.of("../strategies/src/main/java"))) {
      List<Path> internals =
          files.filter(file -> file.toString().matches(".*internal.*\\.java")).toList();
      assertThat(internals).isNotEmpty();
      for (Path file : internals) {
        assertThat(Files.readString(file).contains("System.getLogger"))
            .as("%s logs directly", file)
            .isEqualTo(file.endsWith("DeferredLog.java"));
      }
    }
  }
}
