package dev.headroom.telemetry.log;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.DataException;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Threads;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Writes an event log in the background, in bounded memory. Any thread may use it, and whoever
 * created it closes it.
 *
 * <p>Once it is open it never throws. If the disk falls behind, it holds callers up for a second in
 * all, and from then on drops what does not fit and notes that in the log. If writing fails, it
 * logs a warning and drops the rest.
 */
public final class EventLogWriter implements AutoCloseable {
  private static final System.Logger LOG = DeferredLog.of(EventLogWriter.class);

  /** About half a million events, or some seconds of the busiest real run. */
  private static final int MOST_BACKLOG_BYTES = 8 << 20;

  /** What a crash can lose. */
  private static final Duration FLUSH_INTERVAL = Duration.ofMillis(100);

  private static final Duration PATIENCE = Duration.ofSeconds(1);
  private static final Duration CLOSING_PATIENCE = Duration.ofSeconds(5);

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Block(byte[] bytes, int events) {}

  private final OutputStream out;
  private final String name;
  private final Duration closingPatience;
  private final Thread thread =
      Thread.ofPlatform().name("headroom-log").daemon().unstarted(this::run);
  private final ReentrantLock lock = new ReentrantLock();
  private final Condition hasWork = lock.newCondition();
  private final Condition hasRoom = lock.newCondition();

  @GuardedBy("lock")
  private final Encoder encoder = new Encoder();

  /** The first stays here while it is written. */
  @GuardedBy("lock")
  private final ArrayDeque<Block> backlog = new ArrayDeque<>();

  @GuardedBy("lock")
  private long backlogBytes;

  @GuardedBy("lock")
  private long patienceNanos;

  @GuardedBy("lock")
  private long dropped;

  /** The dropped events of which the log does not tell yet, and the time of the last. */
  @GuardedBy("lock")
  private long untold;

  @GuardedBy("lock")
  private long untoldTime;

  @GuardedBy("lock")
  private boolean closed;

  @GuardedBy("lock")
  private boolean abandoned;

  EventLogWriter(OutputStream out, String name, Duration patience, Duration closingPatience) {
    this.out = out;
    this.name = name;
    this.closingPatience = closingPatience;
    patienceNanos = patience.toNanos();
    thread.start();
  }

  /**
   * Starts a log, replacing any file of that name.
   *
   * @throws DataException if the file cannot be created, or another log is being written to it
   */
  public static EventLogWriter create(Path file) {
    try {
      return create(Channels.newOutputStream(claim(file)), file.toString());
    } catch (IOException e) {
      throw new DataException(
          "Cannot write the event log %s (%s); choose another place"
              .formatted(file, e instanceof NoSuchFileException ? "its folder is missing" : e),
          e);
    }
  }

  /** Empties a file only once it is sure that no other runtime, here or elsewhere, writes it. */
  private static FileChannel claim(Path file) throws IOException {
    FileChannel channel =
        FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    try {
      if (Files.isRegularFile(file)) {
        requireUnused(file, channel);
        empty(channel);
      }
      return channel;
    } catch (IOException | DataException e) {
      channel.close();
      throw e;
    }
  }

  /**
   * Checks an existing file.
   *
   * @throws DataException if a log is being written to it
   */
  public static void requireUnused(Path file) throws IOException {
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      requireUnused(file, channel);
    }
  }

  private static void requireUnused(Path file, FileChannel channel) {
    if (isTaken(channel)) {
      throw new DataException(
          "Another runtime is writing the event log %s; give each a file of its own"
              .formatted(file));
    }
  }

  /** An interrupt that is pending would close the channel. */
  private static void empty(FileChannel channel) throws IOException {
    boolean interrupted = Thread.interrupted();
    try {
      channel.truncate(0);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private static boolean isTaken(FileChannel channel) {
    try {
      // Past any contents, since on Windows a lock would keep readers out.
      return channel.tryLock(Long.MAX_VALUE - 1, 1, false) == null;
    } catch (OverlappingFileLockException _) {
      return true;
    } catch (IOException _) {
      // Some network file systems have no locks.
      return false;
    }
  }

  /**
   * Starts a log in a stream, which it then owns.
   *
   * @param name what messages call it
   */
  public static EventLogWriter create(OutputStream out, String name) {
    return new EventLogWriter(out, name, PATIENCE, CLOSING_PATIENCE);
  }

  /** Adds an event, none of whose times, sizes or ids is negative. Ignored after closing. */
  public void write(LogEvent event) {
    lock.lock();
    try {
      if (closed) {
        return;
      }
      // The closing counters are the one way to tell how much the gaps hide.
      boolean accepted = (event instanceof LogEvent.Closed || awaitRoom()) && !abandoned;
      if (accepted) {
        tellOfDrops();
        accepted = encoder.add(event);
      }
      if (!accepted) {
        dropped++;
        untold++;
        untoldTime = event.time();
      } else if (encoder.byteSize() >= Framing.USUAL_BLOCK_BYTES) {
        seal();
      }
    } finally {
      lock.unlock();
    }
  }

  /** How many events will not be in the file. */
  public long droppedEvents() {
    lock.lock();
    try {
      return dropped;
    } finally {
      lock.unlock();
    }
  }

  /** Writes what is left, waiting up to five seconds for the disk. Closing twice does nothing. */
  @Override
  public void close() {
    lock.lock();
    try {
      if (closed) {
        return;
      }
      closed = true;
      tellOfDrops();
      seal();
    } finally {
      lock.unlock();
    }
    Threads.awaitEnd(thread, closingPatience.toMillis());
    if (thread.isAlive()) {
      abandon("the disk does not answer");
      thread.interrupt();
    }
    long missing = droppedEvents();
    if (missing > 0) {
      LOG.log(
          System.Logger.Level.WARNING, "The event log %s lacks %d events".formatted(name, missing));
    }
  }

  @GuardedBy("lock")
  private boolean awaitRoom() {
    try {
      while (backlogBytes >= MOST_BACKLOG_BYTES && patienceNanos > 0) {
        long start = System.nanoTime();
        var _ = hasRoom.awaitNanos(patienceNanos);
        patienceNanos -= System.nanoTime() - start;
      }
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    }
    return backlogBytes < MOST_BACKLOG_BYTES && !closed;
  }

  @GuardedBy("lock")
  private void tellOfDrops() {
    if (untold > 0 && !abandoned && encoder.add(new LogEvent.Dropped(untoldTime, untold))) {
      untold = 0;
    }
  }

  @GuardedBy("lock")
  private void seal() {
    int events = encoder.eventCount();
    if (events > 0) {
      backlog.add(new Block(encoder.finish(), events));
      backlogBytes += backlog.getLast().bytes.length;
    }
    hasWork.signal();
  }

  private void run() {
    try (out) {
      out.write(Framing.fileHeader());
      for (Block block = awaitBlock(null); block != null; block = awaitBlock(block)) {
        out.write(block.bytes);
        out.flush();
      }
    } catch (IOException | RuntimeException | InterruptedException e) {
      abandon(e.toString());
    }
  }

  private @Nullable Block awaitBlock(@Nullable Block written) throws InterruptedException {
    lock.lock();
    try {
      if (written != null && !abandoned) {
        backlogBytes -= backlog.removeFirst().bytes.length;
        hasRoom.signalAll();
      }
      while (backlog.isEmpty() && !closed) {
        if (hasWork.awaitNanos(FLUSH_INTERVAL.toNanos()) <= 0) {
          tellOfDrops();
          seal();
        }
      }
      return backlog.peekFirst();
    } finally {
      lock.unlock();
    }
  }

  private void abandon(String why) {
    lock.lock();
    try {
      if (abandoned) {
        return;
      }
      abandoned = true;
      seal();
      dropped += backlog.stream().mapToLong(Block::events).sum();
      backlog.clear();
      backlogBytes = 0;
      hasRoom.signalAll();
    } finally {
      lock.unlock();
    }
    LOG.log(
        System.Logger.Level.WARNING,
        "Cannot write the event log %s (%s); the run goes on without it".formatted(name, why));
  }
}
