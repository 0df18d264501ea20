package dev.headroom.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.headroom.Headroom;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.Saver;
import dev.headroom.telemetry.log.EventLogWriter;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.io.Writer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongFunction;
import java.util.stream.LongStream;

/** The limits whose input takes seconds to write and read. */
final class LargeLimits {
  private static final String TRACE = "op,id,bytes\n";
  private static final int SMALL = Limit.SMALL_HEAP;
  private static final int LARGE = 768;

  static final List<Limit> ALL =
      List.of(
          new Limit("header: bytes", 100_000_000, SMALL, LargeLimits::listsPaddedHeader),
          new Limit("header and index: names", 1 << 20, LARGE, LargeLimits::listsTensors),
          new Limit("saver: metadata keys", (1 << 20) - 1, LARGE, LargeLimits::savesMetadata),
          new Limit("index: bytes", 100_000_000, SMALL, LargeLimits::listsPaddedIndex),
          new Limit("save: bytes of save.json", 200_000_000, SMALL, LargeLimits::opensPaddedSave),
          new Limit(
              "trace: lines",
              5_000_000,
              256,
              (folder, n) ->
                  replays(folder, TRACE, n - 1, i -> i % 2 == 0 ? "alloc,a,1" : "free,a,")),
          new Limit("trace: bytes of text", 1 << 29, SMALL, LargeLimits::replaysComments),
          new Limit(
              "trace: buffers live",
              1_000_000,
              LARGE,
              (folder, n) -> replays(folder, TRACE, n, i -> "alloc," + i + ",4096")),
          new Limit(
              "trace: lifetimes",
              1_000_000,
              LARGE,
              (folder, n) -> replays(folder, "id,lower,upper,size\n", n, i -> i + ",0,1,4096")),
          new Limit("chain: lines", 1 << 21, SMALL, LargeLimits::plansAmidEmptyRows),
          new Limit("log: allocations in a replay", 2_500_000, 256, LargeLimits::replaysLog),
          new Limit(
              "log: names in a report", 1_000_000, SMALL, false, LargeLimits::reportsOnNames));

  private LargeLimits() {}

  private static boolean listsPaddedHeader(Path folder, long size) throws IOException {
    Path file = Files.writeString(folder.resolve("model.safetensors"), "8 bytes {}");
    pad(file, Long.BYTES + size);
    return lists(withLength(file));
  }

  private static boolean listsTensors(Path folder, long count) throws IOException {
    String fields = "\":{\"dtype\":\"F32\",\"shape\":[0],\"data_offsets\":[0,0]}";
    LongFunction<String> name = i -> (i == 0 ? "" : ",") + "\"model.layers." + i + ".weight";
    Path shard = append(folder.resolve("a"), "8 bytes {", count, i -> name.apply(i) + fields);
    withLength(Files.writeString(shard, "}", APPEND));
    Path index = folder.resolve("model.safetensors.index.json");
    append(index, "{\"weight_map\":{", count, i -> name.apply(i) + "\":\"a\"");
    return lists(Files.writeString(index, "}}", APPEND));
  }

  /** The saver adds one key of its own. */
  private static boolean savesMetadata(Path folder, long count) {
    Map<String, String> metadata = new HashMap<>();
    LongStream.range(1, count).forEach(i -> metadata.put("key " + i, ""));
    try (Headroom headroom = Oracle.runtime()) {
      Saver saver = Safetensors.saver(headroom.store()).withMetadata(metadata);
      Optional<Path> saved = Oracle.read(folder, () -> saver.save(folder, List.of()));
      saved.ifPresent(file -> Oracle.require(lists(file), "what was saved opens"));
      return saved.isPresent();
    }
  }

  private static boolean plansAmidEmptyRows(Path folder, long lines) throws IOException {
    String start = "forward_flops,output_bytes,saved_bytes\n1,1,1\n";
    return Oracle.command("plan", append(folder.resolve("chain"), start, lines - 2, _ -> ""))
        .isPresent();
  }

  private static boolean listsPaddedIndex(Path folder, long size) throws IOException {
    Files.write(folder.resolve("a"), ModelFiles.holding("a"));
    Path index = folder.resolve("model.safetensors.index.json");
    pad(Files.writeString(index, "{\"weight_map\":{\"a\":\"a\"}}"), size);
    return lists(index);
  }

  private static boolean opensPaddedSave(Path folder, long size) throws IOException {
    try (Target target = Parser.SAVE.open(folder)) {
      // Whatever it makes of this configuration, it leaves a save's other files.
      var _ = target.accepts("c{}".getBytes(UTF_8));
    }
    pad(folder.resolve("save/headroom-step-2/save.json"), size);
    var opened = Oracle.read(folder, () -> Save.open(folder.resolve("save")));
    opened.ifPresent(Save::close);
    return opened.isPresent();
  }

  private static boolean replaysComments(Path folder, long size) throws IOException {
    String line = "#".repeat((1 << 15) - 1);
    String start = TRACE + "alloc,a,1\n";
    long rest = size - start.length();
    String filler = "#".repeat((int) (rest % (line.length() + 1)) - 1);
    return replays(folder, start + filler + "\n", rest / (line.length() + 1), _ -> line);
  }

  private static boolean replays(Path folder, String start, long rows, LongFunction<String> row)
      throws IOException {
    return Oracle.command("replay", append(folder.resolve("trace"), start, rows, row)).isPresent();
  }

  private static boolean replaysLog(Path folder, long count) {
    LogEvent allocation = new LogEvent.Allocated(0, 0, 256, 1, 1, new LogEvent.Range(0, 0, 1));
    return Oracle.command("replay", log(folder, count, _ -> List.of(allocation))).isPresent();
  }

  /** Temporaries with long names of their own, whose leases are never timed. */
  private static boolean reportsOnNames(Path folder, long count) {
    String stem = "t".repeat(100);
    Path log =
        log(
            folder,
            count,
            id ->
                List.of(
                    new LogEvent.TensorCreated(id, id, 1, stem + id, "uint8", 1, false, ""),
                    new LogEvent.Leased(
                        id,
                        id,
                        1,
                        List.of(
                            new LogEvent.Use(
                                new LogEvent.Range(id, 0, 1), LogEvent.Access.WRITE, true))),
                    new LogEvent.Released(id, id),
                    new LogEvent.TensorClosed(id, id)));
    return Oracle.command("report", log, "--out", folder.resolve("page.html")).isPresent();
  }

  private static Path log(Path folder, long count, LongFunction<List<LogEvent>> events) {
    Path file = folder.resolve("log");
    EventLogWriter writer = EventLogWriter.create(file);
    try (writer) {
      for (long id = 1; id <= count; id++) {
        events.apply(id).forEach(writer::write);
      }
    }
    Oracle.require(writer.droppedEvents() == 0, "the disk takes the whole log");
    return file;
  }

  private static boolean lists(Path file) {
    var listing = Oracle.read(file.getParent(), () -> Safetensors.list(file));
    listing.ifPresent(Listing::close);
    return listing.isPresent();
  }

  /** Fills in the header's length, of a file that is all header. */
  private static Path withLength(Path file) throws IOException {
    try (FileChannel channel = FileChannel.open(file, WRITE)) {
      ByteBuffer length = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
      channel.write(length.putLong(0, channel.size() - Long.BYTES), 0);
    }
    return file;
  }

  private static void pad(Path file, long size) throws IOException {
    long lacking = size - Files.size(file);
    String line = " ".repeat(999);
    append(file, " ".repeat((int) (lacking % 1000)), lacking / 1000, _ -> line);
  }

  private static Path append(Path file, String start, long lines, LongFunction<String> line)
      throws IOException {
    try (Writer out = Files.newBufferedWriter(file, CREATE, APPEND)) {
      out.write(start);
      for (long i = 0; i < lines; i++) {
        out.append(line.apply(i)).append('\n');
      }
    }
    return file;
  }
}
