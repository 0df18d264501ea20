/**
 * The SPIs that a backend implements, and the handles that a program passes to its kernels.
 *
 * <h2>Rules for every type</h2>
 *
 * <p>Unless a type says otherwise:
 *
 * <ul>
 *   <li>Any thread may call any method, and several may do so at once. That includes virtual
 *       threads, and threads whose interrupt is set, which stays set.
 *   <li>What is not {@link AutoCloseable} needs no closing.
 *   <li>Closing twice does nothing. Any other use after closing throws {@link
 *       IllegalStateException}, except for asking what never changes, such as a size.
 *   <li>A negative size, or a handle from another device, throws {@link IllegalArgumentException}.
 *       A range outside its memory throws {@link IndexOutOfBoundsException}. Nothing is enqueued.
 *   <li>A size of zero is legal.
 *   <li>A driver's failure throws {@link dev.headroom.api.DeviceException}.
 * </ul>
 *
 * <h2>How Headroom calls a backend</h2>
 *
 * <p>It calls an open device, and all that the device hands out, from the program's threads and
 * from its own, and may hold the locks of its pool and store meanwhile. So a backend never calls a
 * runtime, scope, buffer, tensor or lease, and never waits for a thread that may be doing so. Its
 * enqueued work finishes without help from Headroom's threads. A call that blocks for long may hold
 * up every user of that device.
 *
 * <p>What a backend throws reaches the call, or the future, that needed it. The exception is {@link
 * dev.headroom.api.AllocationRefusedException}, on which Headroom first reclaims memory and asks
 * again. A copy that throws counts as not made, and its source is kept.
 *
 * <h2>How the types grow</h2>
 *
 * <p>A backend that follows the manual keeps working; what the manual does not show may change. Its
 * interfaces grow by default methods, which a device that wraps another should forward too, or it
 * hides the capability. Only Headroom implements {@link dev.headroom.api.Buffer}, {@link
 * dev.headroom.api.Tensor}, {@link dev.headroom.api.Lease} and the parts of an {@link
 * dev.headroom.api.OutOfBudgetException}. Enums other than {@link dev.headroom.api.Tier} may gain
 * constants, so a switch over one needs a default. The text of messages and of {@code toString},
 * other than a size's, may change.
 */
@NullMarked
package dev.headroom.api;

import org.jspecify.annotations.NullMarked;
