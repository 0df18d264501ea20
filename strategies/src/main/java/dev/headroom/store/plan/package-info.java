/**
 * Decides, and does nothing: from the table, a request and the forecast it gives operations, a
 * cause to wait for, or a refusal. It calls no driver, takes no lock and changes nothing.
 *
 * <p>Compaction happens if the host has no room for a victim. It also happens if all tensors in use
 * would then fit, or the gaps waste much, but not in a step that repeats, which is better planned.
 * Otherwise neighbours are evicted instead. Buffers, and tensors that are leased or kept resident,
 * never move, and compaction needs sub-allocation.
 */
@NullMarked
package dev.headroom.store.plan;

import org.jspecify.annotations.NullMarked;
