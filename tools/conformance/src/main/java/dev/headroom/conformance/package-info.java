/**
 * Checks a backend against its contracts. Start at {@link dev.headroom.conformance.Conformance}.
 *
 * <p>A check that runs for a minute, or ten for large sizes, fails as hung. The kit tests order by
 * putting long fills before a write and trying to overtake it, and a correct backend passes however
 * that race goes. These are the usual causes of a failure:
 *
 * <ul>
 *   <li>If another thread cannot use the device, the driver's context is not made current on each
 *       call.
 *   <li>If work does not start without a flush, a queue is not flushed when an event is recorded on
 *       it.
 *   <li>If a wait sees a later recording, it keeps the event, and not what that stood for at the
 *       call.
 *   <li>If order does not pass through an idle stream, a wait is attached to the next copy, and
 *       there is none.
 *   <li>If the driver takes more than is counted, {@code roundedSize} is too low, or another
 *       program was allocating.
 *   <li>If a slice has no bounds of its own, they are judged by handle, and not by position in the
 *       allocation.
 *   <li>If a strided copy fails, a pitch is taken in rows and not in bytes, or the bytes between
 *       rows are written.
 *   <li>If closed memory is not rejected, pinned memory's segment is not tied to an arena that
 *       closes with it.
 *   <li>If a large check fails, a size or offset passes through an {@code int}.
 * </ul>
 *
 * <p>The kit cannot see whether failed work surfaces and stays on its stream, whether waits, polls
 * and pinned transfers block, whether addresses are aligned, or whether adopted handles work.
 */
@NullMarked
package dev.headroom.conformance;

import org.jspecify.annotations.NullMarked;
