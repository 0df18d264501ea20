/**
 * Tensors that move between tiers, and the leases that hold them on the device.
 *
 * <h2>Views and blocks</h2>
 *
 * <p>A view uses a resident range's memory if it lies at a multiple of the device's alignment from
 * its start. Bytes that another open lease holds are in two places until that closes. The first
 * lease of a tensor that is kept resident takes room for all of it, so that every aligned view has
 * a fixed address. If the whole does not fit, or the backend has no sub-allocation, only the leased
 * range is kept. Such a tensor is fetched even for a write, since a kernel may use its address
 * without asking.
 *
 * <p>A range of a block excludes others as the whole block does. A block's priority applies from
 * its first byte to its last, and a block of a tensor that is kept resident may still leave. Rows
 * that are written between discarded or lost ones may each take 4 KiB of the spill file, until a
 * wider write replaces them.
 *
 * <h2>Growing and forking</h2>
 *
 * <p>A growable tensor gets addresses of its own, mapped a granule at a time, if the backend has
 * virtual memory and all tensors in use fit. Below four granules, it does so only while such idle
 * room adds up to a sixteenth of the budget. Otherwise each row is copied about six times in all,
 * and a move that lacks room for both places goes through the host. One that is kept resident keeps
 * its address only until it has to move. Without sub-allocation, a lease's memory may be longer
 * than the rows. In the debug mode each append copies.
 *
 * <p>A fork reads what the original has only in its source, so that it does not depend on that. It
 * takes its own copy of a tensor that has a writable file or lossy writes, and when its scope
 * moves. A fork or an adopted buffer gets a lossy codec only with lossy writes. Adopting copies
 * only in the debug mode, or to shorten an allocation on a backend without sub-allocation.
 *
 * <h2>Scratch memory and waiting</h2>
 *
 * <p>Scratch memory counts against the device limit of the scope of the request's last tensor, but
 * not against that scope's total. That of a request with no tensor is zeroed each time. A lease
 * that needs memory to be remapped while a kernel still uses it waits for that kernel, and leases
 * of resident tensors go on meanwhile.
 *
 * <p>A request passes those ahead if its bytes conflict with none of theirs and its memory fits
 * beside theirs, until the first in line repeatedly finds no place. It also passes if it takes no
 * memory. Newcomers that pass a line which stands still can delay it by their own leases, and then
 * wait twice as long before they pass again.
 *
 * <h2>Duplicates</h2>
 *
 * <p>A hash finds equal tensors, and a comparison confirms it. Each still depends on its own source
 * alone. Tensors never share if one is kept resident or discardable, if they differ in codec or
 * priority, or if they are in different scopes and one has a device limit.
 *
 * <h2>Files and failures</h2>
 *
 * <p>{@code Source.ofFile} notices a rewrite that keeps the size and the modification time, except
 * on Windows, or if it came with a change of mode, owner or links. A {@code copyIn} collects its
 * bytes before it replaces any, so one that is larger than the host tier passes through the spill
 * file, even for a writable tensor.
 *
 * <p>If a disk reports an error only when it is synced, the flush fails and the next one writes its
 * changes again. What had been written earlier to make room may be lost, as the operating system
 * drops it. After a failed kernel, a flush writes all else and then fails; the tensor can be
 * closed, and closing its scope throws. {@code Scope.abort} logs a failure to flush, and goes on.
 *
 * <p>A stream that was already waiting to read a lost range fails too. A tensor with no other copy
 * is also lost if a copy keeps failing while compaction slides it over its own memory.
 */
@NullMarked
package dev.headroom.store;

import org.jspecify.annotations.NullMarked;
