package dev.headroom.report;

import com.google.gson.stream.JsonWriter;
import dev.headroom.api.DataException;
import dev.headroom.api.Tier;
import dev.headroom.report.Owners.Owner;
import dev.headroom.telemetry.log.EventLogReader;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.PriorityQueue;

/**
 * Exports an event log in Chrome's JSON trace format, which Perfetto opens. Any thread may call it.
 */
public final class ChromeTrace {
  private static final int PROCESS = 1;
  private static final int MICROSECOND_DIGITS = 3;

  private record Lane(Activity.Lane lane, long actor) {}

  /** One of a lane's tracks. Slices on a track must nest, so those that overlap take another. */
  private record Track(int id, long freeAt) {}

  private final JsonWriter json;
  private final Owners owners = new Owners();
  private final List<Activity> finished = new ArrayList<>();
  private final Activities activities = new Activities(owners, finished::add);
  private final Map<Lane, PriorityQueue<Track>> tracks = new HashMap<>();
  private int trackCount;
  private long clock;

  private ChromeTrace(JsonWriter json) {
    this.json = json;
  }

  /**
   * Writes a log's work, transfers, waits, memory and marks, with nothing merged. A log that was
   * cut short is exported up to the cut. Any file of that name is replaced.
   *
   * @throws DataException if the log cannot be read or is damaged, or the file cannot be written or
   *     is an event log
   */
  public static void write(Path log, Path file) {
    try (EventLogReader reader = ReportFiles.open(log)) {
      ReportFiles.write(
          file,
          log,
          out -> {
            JsonWriter json = new JsonWriter(out);
            json.setHtmlSafe(true);
            new ChromeTrace(json).export(reader);
          });
    }
  }

  private void export(EventLogReader log) throws IOException {
    json.beginObject().name("displayTimeUnit").value("ms").name("traceEvents").beginArray();
    for (LogEvent event = log.next(); event != null; event = log.next()) {
      clock = Math.max(clock, event.time());
      owners.add(event);
      activities.add(event);
      write(event);
      for (Activity activity : finished) {
        slice(activity);
      }
      finished.clear();
    }
    if (log.isCutShort()) {
      instant("the log was cut short here", "");
    }
    json.endArray().endObject();
  }

  private void write(LogEvent event) throws IOException {
    switch (event) {
      case LogEvent.Opened e ->
          name("process_name", 0, "Headroom on %s (%s)".formatted(e.backend(), e.device()));
      case LogEvent.BudgetSet e -> counter(e.tier(), "budget", e.bytes());
      case LogEvent.Reserved e -> counter(e.tier(), "reserved", e.bytes());
      case LogEvent.Used e -> counter(e.tier(), "used", e.bytes());
      case LogEvent.Marked e -> instant(e.label(), "");
      case LogEvent.Noticed e -> instant(lower(e.trouble()).replace('_', ' '), e.text());
      case LogEvent.Dropped e -> instant("events are missing", Words.count(e.count(), "event"));
      default -> {}
    }
  }

  private void slice(Activity activity) throws IOException {
    int track = trackFor(activity);
    Owner owner = activity.owner();
    String kind = activity.kind().title;
    begin(
        "X",
        owner == null || activity.kind() == Activity.Kind.STALL ? kind : owner.name,
        track,
        activity.start());
    json.name("dur").value(microseconds(activity.nanos())).name("cat").value(kind);
    json.name("args").beginObject();
    if (owner != null) {
      json.name("scope").value(owner.scope).name("tensor").value(owner.name);
      json.name("bytes").value(activity.bytes());
    }
    json.endObject().endObject();
  }

  private int trackFor(Activity activity) throws IOException {
    PriorityQueue<Track> lane =
        tracks.computeIfAbsent(
            new Lane(activity.kind().lane, activity.actor()),
            _ -> new PriorityQueue<>(Comparator.comparingLong(Track::freeAt)));
    int id;
    if (!lane.isEmpty() && lane.element().freeAt <= activity.start()) {
      id = lane.remove().id;
    } else {
      // Past the process's own id, which would mean its main thread.
      id = PROCESS + ++trackCount;
      String actor = activity.actor() == 0 ? "" : " #" + activity.actor();
      name("thread_name", id, activity.kind().lane.title + actor);
    }
    lane.add(new Track(id, activity.end()));
    return id;
  }

  private void counter(Tier tier, String figure, long bytes) throws IOException {
    begin("C", lower(tier) + " " + figure, 0, clock);
    json.name("args").beginObject().name("bytes").value(bytes).endObject().endObject();
  }

  private void instant(String name, String text) throws IOException {
    begin("I", name, 0, clock);
    json.name("s").value("p");
    json.name("args").beginObject().name("text").value(text).endObject().endObject();
  }

  private void name(String what, int track, String name) throws IOException {
    begin("M", what, track, 0);
    json.name("args").beginObject().name("name").value(name).endObject().endObject();
  }

  private void begin(String phase, String name, int track, long nanos) throws IOException {
    json.beginObject().name("ph").value(phase).name("name").value(name);
    json.name("pid").value(PROCESS).name("tid").value(track).name("ts").value(microseconds(nanos));
  }

  private static BigDecimal microseconds(long nanos) {
    return BigDecimal.valueOf(nanos, MICROSECOND_DIGITS);
  }

  private static String lower(Enum<?> choice) {
    return choice.name().toLowerCase(Locale.ROOT);
  }
}
