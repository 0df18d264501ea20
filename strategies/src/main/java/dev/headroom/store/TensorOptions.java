package dev.headroom.store;

import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How tensors are kept, given to {@link dev.headroom.Scope#with}. Immutable. */
public final class TensorOptions {
  private static final TensorOptions DEFAULTS = new TensorOptions(null, false, false);

  private final @Nullable String codec;
  private final boolean readOnly;
  private final boolean lossyWrites;

  private TensorOptions(@Nullable String codec, boolean readOnly, boolean lossyWrites) {
    this.codec = codec;
    this.readOnly = readOnly;
    this.lossyWrites = lossyWrites;
  }

  /** Writable tensors, with the runtime's default codec. */
  public static TensorOptions defaults() {
    return DEFAULTS;
  }

  /** Tensors that no lease may change, and that only a whole {@link Store#copyIn} can replace. */
  public TensorOptions withReadOnly(boolean readOnly) {
    return new TensorOptions(codec, readOnly, lossyWrites);
  }

  /**
   * Tensors encoded on the host and on disk by the named codec, or {@code none}. Those of a type
   * that it does not support stay plain. A lossy codec needs {@link #withReadOnly} or {@link
   * #withLossyWrites}.
   */
  public TensorOptions withCodec(String name) {
    return new TensorOptions(Objects.requireNonNull(name, "name"), readOnly, lossyWrites);
  }

  /**
   * Insists on a lossy codec for tensors that change. They are rounded each time that they leave
   * the device, so results then depend on the budget.
   */
  public TensorOptions withLossyWrites(boolean allowed) {
    return new TensorOptions(codec, readOnly, allowed);
  }

  /** The codec's name; empty for the runtime's default. */
  public Optional<String> codec() {
    return Optional.ofNullable(codec);
  }

  /** As set by {@link #withReadOnly}. */
  public boolean isReadOnly() {
    return readOnly;
  }

  /** As set by {@link #withLossyWrites}. */
  public boolean allowsLossyWrites() {
    return lossyWrites;
  }
}
