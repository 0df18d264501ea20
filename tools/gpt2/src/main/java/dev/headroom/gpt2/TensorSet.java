package dev.headroom.gpt2;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.Source;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The float32 parameters or moments of a scope: sharded if there are several ranks, else whole. */
final class TensorSet {
  private static final ElementType TYPE = ElementType.FLOAT32;

  private final @Nullable ShardedStore sharded;
  private final Scope scope;
  private final Map<String, Tensor> byName = new LinkedHashMap<>();

  TensorSet(Ranks ranks, Scope scope) {
    this.sharded = ranks.sharded();
    this.scope = scope;
  }

  Tensor zeros(String name, Shape shape) {
    return add(
        sharded == null
            ? scope.tensor(name, TYPE, shape)
            : sharded.tensor(scope, name, TYPE, shape));
  }

  Tensor backed(String name, Shape shape, Source whole) {
    return add(
        sharded == null
            ? scope.tensor(name, TYPE, shape, whole)
            : sharded.tensor(scope, name, TYPE, shape, whole));
  }

  Tensor named(String name) {
    return Objects.requireNonNull(byName.get(name), name);
  }

  /** Oldest first. */
  List<Tensor> all() {
    return List.copyOf(byName.values());
  }

  private Tensor add(Tensor tensor) {
    byName.put(tensor.name(), tensor);
    return tensor;
  }
}
