package dev.headroom.it.osgi.launch;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;

/** Keeps what Headroom logs during one test, in place of printing it. */
public final class Log extends Handler implements AutoCloseable {
  private static final Logger HEADROOM = Logger.getLogger("dev.headroom");
  private static final List<String> LINES = new CopyOnWriteArrayList<>();

  private Log() {}

  static Log record() {
    Log log = new Log();
    LINES.clear();
    HEADROOM.setUseParentHandlers(false);
    HEADROOM.addHandler(log);
    return log;
  }

  /** Each message so far, after its level. */
  public static List<String> lines() {
    return List.copyOf(LINES);
  }

  @Override
  public void publish(LogRecord record) {
    LINES.add(record.getLevel() + " " + new SimpleFormatter().formatMessage(record));
  }

  @Override
  public void flush() {}

  @Override
  public void close() {
    HEADROOM.removeHandler(this);
    HEADROOM.setUseParentHandlers(true);
  }
}
