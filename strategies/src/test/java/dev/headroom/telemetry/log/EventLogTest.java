package dev.headroom.telemetry.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import dev.headroom.api.Tier;
import dev.headroom.telemetry.log.LogEvent.Access;
import dev.headroom.telemetry.log.LogEvent.Range;
import dev.headroom.telemetry.log.LogEvent.Use;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class EventLogTest {
  private static final Range RANGE = new Range(3, 5L << 32, 4096);
  private static final List<Use> USES =
      List.of(new Use(RANGE, Access.UPDATE, true), new Use(RANGE, Access.WRITE, false));
  private static final LogEvent END = new LogEvent.Closed(1L << 50, Map.of("frees", 7L));
  private static final List<LogEvent> EVERY_KIND =
      List.of(
          new LogEvent.Opened(0, 1, "host", "A device", 2, 3, 256, "lru", "default", 4),
          new LogEvent.BudgetSet(9, Tier.DISK, Long.MAX_VALUE),
          new LogEvent.Reserved(8, Tier.HOST, 1),
          new LogEvent.Used(10, Tier.DEVICE, 2),
          new LogEvent.StreamSeen(11, 1, LogEvent.Role.DOWNLOADS),
          new LogEvent.ScopeOpened(12, 2, "</script><b>模型\n"),
          new LogEvent.ScopeLimited(13, 2, 3),
          new LogEvent.ScopeClosed(14, 2),
          new LogEvent.Fetched(15, 1, 2),
          new LogEvent.Returned(16, 3, 4),
          new LogEvent.Allocated(17, 1, 2, 3, 4, RANGE),
          new LogEvent.Freed(18, 1, 2),
          new LogEvent.Moved(19, 1, 2, 3),
          new LogEvent.TensorCreated(20, 3, 2, "", "float32 [2]", 8, true, "none"),
          new LogEvent.TensorMarked(21, 3, true, Integer.MIN_VALUE, false),
          new LogEvent.TensorShared(22, 3, 4),
          new LogEvent.TensorClosed(23, 3),
          new LogEvent.Requested(24, LogEvent.Call.GROUP, List.of(RANGE)),
          new LogEvent.Declared(25, 1, 2, 3, USES),
          new LogEvent.Leased(26, 5, 1, USES),
          new LogEvent.Released(27, 5),
          new LogEvent.Evicted(28, Tier.HOST, RANGE),
          new LogEvent.Prefetched(29, RANGE, LogEvent.Outcome.WASTED),
          new LogEvent.Found(30, 3, LogEvent.Place.SOURCE, 2),
          new LogEvent.Transferred(31, 6, LogEvent.Route.DISK_READ, RANGE),
          new LogEvent.Ran(32, 6, 1, 2, 3, 4),
          new LogEvent.Waited(33, 1, LogEvent.Cause.LOADING, 2),
          new LogEvent.Marked(34, "step"),
          new LogEvent.Noticed(35, LogEvent.Trouble.LEAK, "text"),
          new LogEvent.Dropped(36, 0),
          END);

  @Test
  void everyKindOfEventIsReadAsItWasWritten() {
    assertThat(EVERY_KIND.stream().map(Object::getClass).toArray())
        .containsExactlyInAnyOrder((Object[]) LogEvent.class.getPermittedSubclasses());
    try (EventLogReader log = open(bytesOf(EVERY_KIND))) {
      assertThat(drain(log)).isEqualTo(EVERY_KIND);
      assertThat(log.note()).isEmpty();
    }
  }

  /** Never rewrite the fixture: every release must open it. */
  @Test
  void everyKindOfFormatVersionOneIsStillRead() throws IOException {
    try (EventLogReader log =
        open(Files.readAllBytes(Path.of("src/test/resources/every-kind-version-1.hrlog")))) {
      assertThat(drain(log)).isEqualTo(EVERY_KIND);
    }
  }

  @Test
  void choicesKeepTheNumbersThatOldLogsUse() {
    assertThat(
            Arrays.stream(LogEvent.class.getClasses())
                .filter(Class::isEnum)
                .map(type -> Arrays.toString(type.getEnumConstants()))
                .sorted()
                .collect(Collectors.joining("", Arrays.toString(Tier.values()), "")))
        .isEqualTo(
            "[DEVICE, HOST, DISK][HOST, DISK, SOURCE][LEASES, HOST_ROOM, LOADING, DEVICE]"
                + "[OUT_OF_BUDGET, LEAK, CORRUPTION]"
                + "[PREFETCH, WRITE_BACK, EVICT, EVICT_ALL, GROUP, COPY_IN, COPY_OUT, SPILL]"
                + "[READ, UPDATE, WRITE][STARTED, USED, WASTED]"
                + "[UPLOAD, DOWNLOAD, DISK_WRITE, DISK_READ, SOURCE_READ][USER, UPLOADS, DOWNLOADS]");
  }

  @Test
  void logCutAtAnyByteIsReadUpToTheCutWithANote() {
    byte[] whole = bytesOf(EVERY_KIND);
    int most = 0;
    for (int length = Framing.FILE_HEADER_BYTES; length < whole.length; length++) {
      try (EventLogReader log = open(Arrays.copyOf(whole, length))) {
        List<LogEvent> events = drain(log);
        assertThat(events).isEqualTo(EVERY_KIND.subList(0, events.size()));
        assertThat(events.size()).isBetween(most, most + 1);
        assertThat(log.note().orElseThrow()).contains("ends after " + events.size() + " events");
        most = events.size();
      }
    }
    assertThat(most).isEqualTo(EVERY_KIND.size() - 1);
  }

  @Test
  void zerosAfterAPowerCutCountAsTheCut() {
    byte[] some = bytesOf(EVERY_KIND.subList(0, 5));
    try (EventLogReader log = open(Arrays.copyOf(some, 200_000))) {
      assertThat(drain(log)).hasSize(5);
      assertThat(log.isCutShort()).isTrue();
    }
  }

  @Test
  void anyChangedByteIsRefused() {
    byte[] whole = bytesOf(EVERY_KIND);
    for (int at = 0; at < whole.length; at++) {
      byte[] damaged = whole.clone();
      damaged[at] ^= 0x11;
      assertThatThrownBy(() -> drain(open(damaged))).isInstanceOf(DataException.class);
    }
  }

  @Test
  void nonsenseWithGoodChecksumsIsRefusedAsDamage() {
    Random random = new Random(1);
    for (int round = 0; round < 2000; round++) {
      byte[] events = new byte[40];
      random.nextBytes(events);
      events[0] = (byte) (1 + round % EVERY_KIND.size());
      events[1] = 2;
      events[events.length - 1] = -1;
      ByteArrayOutputStream file = new ByteArrayOutputStream();
      file.writeBytes(Framing.fileHeader());
      file.writeBytes(Framing.block(events, events.length));
      try {
        assertThat(drain(open(file.toByteArray()))).isNotEmpty();
      } catch (DataException e) {
        assertThat(e).hasMessageContaining("damaged at byte 12");
      }
    }
  }

  @Test
  void foreignEmptyMissingAndNewerFilesAreNamedAsSuch(@TempDir Path folder) {
    byte[] newer = bytesOf(EVERY_KIND);
    newer[Framing.FILE_HEADER_BYTES - 1] = 2;
    assertThatThrownBy(() -> open(newer)).hasMessageContaining("version 2");
    assertThatThrownBy(() -> open(new byte[0])).hasMessageContaining("is empty");
    assertThatThrownBy(() -> open("op,id,bytes,stream".getBytes(UTF_8)))
        .hasMessageContaining("not a Headroom event log");
    assertThatThrownBy(() -> EventLogReader.open(folder.resolve("x")))
        .hasMessageContaining("no file");
    assertThatThrownBy(() -> EventLogReader.open(folder)).isInstanceOf(DataException.class);
    assertThatThrownBy(() -> EventLogWriter.create(folder.resolve("x/y")))
        .hasMessageContaining("folder is missing");
  }

  @Test
  void logThatIsBeingWrittenIsNotReplacedButAFinishedOneIs(@TempDir Path folder) {
    Path file = folder.resolve("run.log");
    for (List<LogEvent> events : List.of(EVERY_KIND, List.of(END))) {
      try (EventLogWriter log = EventLogWriter.create(file)) {
        events.forEach(log::write);
        assertThatThrownBy(() -> EventLogWriter.create(file))
            .hasMessageContaining("Another runtime");
      }
      try (EventLogReader log = EventLogReader.open(file)) {
        assertThat(drain(log)).isEqualTo(events);
      }
    }
  }

  @Test
  void eventsReachTheFileWithoutClosing() {
    CompletableFuture<byte[]> flushed = new CompletableFuture<>();
    ByteArrayOutputStream file =
        new ByteArrayOutputStream() {
          @Override
          public void flush() {
            flushed.complete(toByteArray());
          }
        };
    try (EventLogWriter log = EventLogWriter.create(file, "log")) {
      log.write(EVERY_KIND.getFirst());
      assertThat(drain(open(flushed.join()))).containsExactly(EVERY_KIND.getFirst());
    }
  }

  @Test
  void stuckDiskCostsEventsAndTheLogSaysHowMany() {
    StuckDisk disk = new StuckDisk();
    EventLogWriter writer =
        new EventLogWriter(disk, "log", Duration.ofMillis(1), Duration.ofDays(1));
    LogEvent large = new LogEvent.Marked(1, "x".repeat(10_000));
    for (int i = 0; i < 2000; i++) {
      writer.write(large);
    }
    writer.write(END);
    disk.answers.complete(true);
    writer.close();

    assertThat(disk.size()).isLessThan(9 << 20);
    try (EventLogReader log = open(disk.toByteArray())) {
      int kept = Collections.frequency(drain(log), large);
      assertThat(log.droppedEvents()).isEqualTo(2000 - kept).isEqualTo(writer.droppedEvents());
      assertThat(log.isCutShort()).isFalse();
      assertThat(log.note().orElseThrow()).contains("lacks " + (2000 - kept) + " events");
    }
  }

  @Test
  void closingGivesUpOnADiskThatNeverAnswers() {
    StuckDisk disk = new StuckDisk();
    EventLogWriter writer = new EventLogWriter(disk, "log", Duration.ZERO, Duration.ofMillis(10));
    writer.write(END);
    writer.close();
    assertThat(writer.droppedEvents()).isEqualTo(1);
    disk.answers.complete(true);
  }

  @Test
  void fullDiskFailsNoCaller() {
    OutputStream full =
        new OutputStream() {
          @Override
          public void write(int value) throws IOException {
            throw new IOException("No space left on device");
          }
        };
    EventLogWriter writer = EventLogWriter.create(full, "log");
    EVERY_KIND.forEach(writer::write);
    writer.close();
    assertThat(writer.droppedEvents()).isEqualTo(EVERY_KIND.size());
  }

  @Test
  void eventLargerThanABlockIsDroppedAlone() {
    LogEvent huge =
        new LogEvent.Requested(2, LogEvent.Call.PREFETCH, Collections.nCopies(200_000, RANGE));
    assertThat(drain(open(bytesOf(List.of(huge, END)))))
        .containsExactly(new LogEvent.Dropped(2, 1), END);
  }

  private static final class StuckDisk extends ByteArrayOutputStream {
    final CompletableFuture<Boolean> answers = new CompletableFuture<>();

    @Override
    public void write(byte[] bytes) {
      answers.join();
      writeBytes(bytes);
    }
  }

  private static byte[] bytesOf(List<LogEvent> events) {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    try (EventLogWriter log = EventLogWriter.create(file, "log")) {
      events.forEach(log::write);
    }
    return file.toByteArray();
  }

  private static EventLogReader open(byte[] bytes) {
    return EventLogReader.open(new ByteArrayInputStream(bytes), "log");
  }

  static List<LogEvent> drain(EventLogReader log) {
    List<LogEvent> events = new ArrayList<>();
    for (LogEvent event = log.next(); event != null; event = log.next()) {
      events.add(event);
    }
    return events;
  }
}
