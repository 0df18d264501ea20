package dev.headroom.pool.internal;

import dev.headroom.telemetry.internal.Origin;
import dev.headroom.telemetry.internal.Subject;
import org.jspecify.annotations.Nullable;

/**
 * What a block holds, for the log and for messages.
 *
 * @param start where in its tensor the block's bytes start
 * @param origin where the buffer or tensor was made, if that was kept
 */
public record Tenant(Subject subject, long start, long byteSize, @Nullable Origin origin) {}
