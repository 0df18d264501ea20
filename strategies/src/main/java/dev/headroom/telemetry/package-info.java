/**
 * Where the memory went: marks for the event log, leak reports, the debug mode and the management
 * bean.
 *
 * <h2>Leaks</h2>
 *
 * <p>By default, stacks are kept for up to 500 buffers and 500 tensors a second, with a preference
 * for buffers that make the pool grow. Tensors, and unified, shared, planned and declared buffers,
 * stay reachable through their scope, so the garbage collector never reports them. What closing had
 * to free is logged at {@code DEBUG}, since that is normal use, and as a warning if all stacks are
 * kept. No log handler is called under Headroom's locks, so a message may arrive a little later, on
 * another thread.
 *
 * <h2>The event log</h2>
 *
 * <p>Up to 8 MiB of events are queued. Callers then wait for one second in all, and after that,
 * events that do not fit are dropped. A failed disk ends the log with a warning, and closing waits
 * five seconds for one that hangs. Copies between devices, and the buffers within a static plan,
 * are not logged one by one.
 *
 * <p>Each lease and transfer is ready when its stream has finished all earlier work, starts when
 * the stream no longer waits for uploads or other streams, and ends with the last work that was
 * enqueued under it. A polled time is never early. Work that is more than 32,768 events ahead of
 * the device goes untimed.
 *
 * <h2>The debug mode</h2>
 *
 * <p>Guards hold {@code 0xA5}, and new and freed memory {@code 0xFF}. The checks take 512 KiB of
 * unpinned memory, and static plans send every request to the pool. Besides what the manual lists,
 * the mode misses a write that stores the value which was there, and one to a tensor that is
 * resident but no longer leased. It misses a partial write that leaves no aligned eight bytes
 * untouched, or that is to scratch memory, an append, or a tensor that is kept resident.
 */
@NullMarked
package dev.headroom.telemetry;

import org.jspecify.annotations.NullMarked;
