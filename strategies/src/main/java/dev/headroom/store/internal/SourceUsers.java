package dev.headroom.store.internal;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.headroom.store.Source;
import dev.headroom.store.WritableSource;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The tensors, of any runtime, that one writable source backs. A tensor that writes the source must
 * be the only one, or the others would change whenever they are read again.
 */
final class SourceUsers {
  private static final Cache<Source, SourceUsers> BY_SOURCE =
      Caffeine.newBuilder().weakKeys().executor(Runnable::run).build();

  /** It holds no tensor, since that would keep the source, and so itself, alive. */
  private record User(String name, AtomicInteger openNames, boolean writes) {}

  private final Deque<User> users = new ArrayDeque<>();

  private SourceUsers() {}

  /** Creates a tensor, unless it or another on the same source would write that. */
  static StoredTensor admit(
      @Nullable Source source, String name, boolean writes, Supplier<StoredTensor> create) {
    return source instanceof WritableSource
        ? BY_SOURCE.get(source, _ -> new SourceUsers()).add(source, name, writes, create)
        : create.get();
  }

  private synchronized StoredTensor add(
      Source source, String name, boolean writes, Supplier<StoredTensor> create) {
    users.removeIf(user -> user.openNames.get() == 0);
    User other = users.peekFirst();
    if (other != null && (writes || other.writes)) {
      throw new IllegalArgumentException(
          "Tensor '%s' cannot share %s with tensor '%s', since one writes to it; close that one, or fork it"
              .formatted(name, source, other.name));
    }
    StoredTensor tensor = create.get();
    users.add(new User(name, tensor.openNames, writes));
    return tensor;
  }
}
