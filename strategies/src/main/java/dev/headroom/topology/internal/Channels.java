package dev.headroom.topology.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The channels between some devices, each made when it is first needed. Any thread may use it. */
public final class Channels {
  /** A source and a target, by their numbers. */
  public record Pair(int from, int to) {}

  private final List<Endpoint> endpoints;
  private final Map<Pair, Channel> made = new ConcurrentHashMap<>();

  @GuardedBy("this")
  private boolean closed;

  public Channels(List<Endpoint> endpoints) {
    this.endpoints = endpoints;
  }

  public synchronized Channel between(int from, int to) {
    if (closed) {
      throw new IllegalStateException("The device group is closed");
    }
    return made.computeIfAbsent(
        new Pair(from, to), _ -> new Channel(endpoints.get(from), endpoints.get(to)));
  }

  public Map<Pair, Channel> all() {
    return Map.copyOf(made);
  }

  /** Makes no more, and returns those that the caller must close. */
  public synchronized List<AutoCloseable> stop() {
    closed = true;
    return List.copyOf(made.values());
  }
}
