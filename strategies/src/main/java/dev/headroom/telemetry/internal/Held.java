package dev.headroom.telemetry.internal;

import dev.headroom.telemetry.Holding;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** An open buffer or tensor. */
public record Held(Subject subject, long byteSize, @Nullable Origin origin) implements Holding {
  @Override
  public String scope() {
    return subject.scope();
  }

  @Override
  public Optional<String> tensor() {
    return Optional.ofNullable(subject.tensor());
  }

  @Override
  public Optional<String> thread() {
    return Optional.ofNullable(origin).map(Origin::thread);
  }

  @Override
  public List<StackTraceElement> stack() {
    return origin == null ? List.of() : origin.stack();
  }

  @Override
  public String toString() {
    return "%s, %d bytes".formatted(subject, byteSize);
  }
}
