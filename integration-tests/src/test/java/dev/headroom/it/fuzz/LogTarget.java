package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.headroom.api.ByteSize;
import dev.headroom.cli.replay.TraceTarget;
import dev.headroom.report.Prediction;
import dev.headroom.report.Report;
import dev.headroom.telemetry.log.EventLogReader;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.zip.CRC32C;

/**
 * An event log, for the reader, the report and the replay. An input with the signature's first byte
 * is a whole file, and any other the events of one block, which gets its checksums here.
 */
final class LogTarget implements Target {
  private static final byte[] HEADER = "\u0089HRLOG\r\n\0\0\0\1".getBytes(ISO_8859_1);

  /** The seeds' tensors need more, so that a prediction evicts. */
  private static final List<ByteSize> BUDGETS = List.of(new ByteSize(16 << 10));

  private final Path folder;
  private final Path file;
  private final Target asTrace;
  private byte[] bytes;
  private List<LogEvent> events;
  private boolean isTrace;

  LogTarget(Path folder) {
    this.folder = folder;
    file = folder.resolve("log");
    asTrace = new TraceTarget(folder);
  }

  @Override
  public boolean accepts(byte[] input) throws IOException {
    bytes = input.length > 0 && input[0] == HEADER[0] ? input : framed(input);
    Optional<List<LogEvent>> read = Oracle.read(folder, () -> eventsOf(bytes));
    if (read.isEmpty()) {
      return false;
    }
    events = read.get();
    List<LogEvent> start = eventsOf(Arrays.copyOf(bytes, (HEADER.length + bytes.length) / 2));
    // A cut block is unverified, so it may give events that the whole one's checksum rules out.
    int shared = Math.min(events.size(), start.size());
    requireEqual(events.subList(0, shared), start.subList(0, shared), "the events before a cut");

    Report report = Report.builder(Files.write(file, bytes)).predictFor(BUDGETS).read();
    requireEqual((long) events.size(), report.eventCount(), "the events in the report");
    require(!report.headline().isBlank(), "there is a verdict");
    require(!report.warnings().isEmpty() || !report.isCutShort(), "a cut is told of");
    for (Prediction prediction : report.predictions()) {
      require(
          prediction.bytesToDevice() >= 0 && prediction.bytesFromDevice() >= 0,
          "predicted traffic is not negative");
      require(
          prediction.replayedShare() >= 0 && prediction.replayedShare() <= 1,
          "the replayed share is a share");
    }
    isTrace = asTrace.accepts(bytes);
    return true;
  }

  /** Its events can be written again, and it gives a page, a Chrome trace and a replay. */
  @Override
  public void use(byte[] input) throws IOException {
    ByteArrayOutputStream again = new ByteArrayOutputStream();
    try (EventLogWriter writer = EventLogWriter.create(again, "copy")) {
      events.forEach(writer::write);
    }
    requireEqual(events, eventsOf(again.toByteArray()), "the events, written again");

    Path trace = folder.resolve("trace.json");
    Path page = folder.resolve("page.html");
    require(
        Oracle.command("report", file, "--out", page, "--chrome-trace", trace).isPresent(),
        "a log that reads gives a report");
    require(Oracle.json(Files.readString(trace)).has("traceEvents"), "the trace is JSON");
    if (isTrace) {
      asTrace.use(bytes);
    }
  }

  private List<LogEvent> eventsOf(byte[] log) {
    List<LogEvent> all = new ArrayList<>();
    try (EventLogReader reader =
        EventLogReader.open(new ByteArrayInputStream(log), file.toString())) {
      for (LogEvent event = reader.next(); event != null; event = reader.next()) {
        all.add(event);
      }
    }
    return all;
  }

  private static byte[] framed(byte[] block) {
    ByteBuffer fields = ByteBuffer.allocate(2 * Integer.BYTES);
    fields.putInt(block.length).putInt(checksum(block));
    return ByteBuffer.allocate(HEADER.length + 3 * Integer.BYTES + block.length)
        .put(HEADER)
        .put(fields.array())
        .putInt(checksum(fields.array()))
        .put(block)
        .array();
  }

  private static int checksum(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return (int) crc.getValue();
  }
}
