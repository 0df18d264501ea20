package dev.headroom.store.internal;

import dev.headroom.codec.Codec;
import dev.headroom.store.Deduplication;
import dev.headroom.store.EvictionPolicy;
import java.nio.file.Path;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a store is opened with.
 *
 * @param codecs finds a codec by name, gives null for {@code none}, and throws for an unknown one
 */
public record StoreSettings(
    long hostBudgetBytes,
    long diskBudgetBytes,
    Path spillFolder,
    EvictionPolicy eviction,
    Deduplication deduplication,
    @Nullable Codec defaultCodec,
    Function<String, @Nullable Codec> codecs) {}
