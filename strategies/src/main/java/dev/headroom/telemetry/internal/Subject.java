package dev.headroom.telemetry.internal;

import dev.headroom.telemetry.log.LogEvent;
import org.jspecify.annotations.Nullable;

/**
 * Whose memory something is: a tensor's, or that of a scope's buffers.
 *
 * @param tensor null for buffers
 */
public record Subject(long scopeId, String scope, long tensorId, @Nullable String tensor) {
  public static final Subject UNKNOWN = new Subject(LogEvent.NONE, "", LogEvent.NONE, "");

  public LogEvent.Range range(long start, long byteSize) {
    return new LogEvent.Range(tensorId, start, byteSize);
  }

  @Override
  public String toString() {
    return (tensor == null ? "a buffer" : "tensor '" + tensor + "'") + " of scope '" + scope + "'";
  }
}
