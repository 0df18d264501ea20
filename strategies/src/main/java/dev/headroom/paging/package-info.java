/**
 * Pools of equal blocks that kernels reach through a table. Start at {@link BlockPool}.
 *
 * <p>The longest idle sequence gives up blocks from its end, and a shared block leaves with its
 * most recent owner. A block that leaves is copied to a hidden tensor of the scope, which shows in
 * statistics and reports. That copy is kept, so a block that does not change leaves again for free.
 *
 * <p>So a pool needs device memory beside its slots: one block on its way, or up to a sixteenth of
 * the slots or 8 MiB if there is room; 4 bytes for each slot; and for tables up to 8 bytes a block,
 * or 512 for a short sequence. Creating the pool checks for that room, but does not reserve it. A
 * pool keeps its scope from moving, as a buffer does.
 *
 * <p>A failed kernel loses the blocks that its lease updated or appended, in every fork that has
 * them. Leasing such a sequence throws an exception that says how far to truncate it. There is no
 * warning about a block lease that stays open.
 *
 * <p>Moves and table writes share one stream for each pool, so if one must wait for a slow kernel,
 * so do those after it. That stream writes some slots while kernels use others. OpenCL's
 * specification does not promise this for one buffer, and it has run only on PoCL.
 */
@NullMarked
package dev.headroom.paging;

import org.jspecify.annotations.NullMarked;
