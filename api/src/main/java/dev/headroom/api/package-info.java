/**
 * The SPIs that a backend implements, and the handles that a program passes to its kernels.
 *
 * <p>Unless a type says otherwise, these rules hold throughout:
 *
 * <ul>
 *   <li>Any thread may call any method, and several may do so at once.
 *   <li>Closing twice does nothing. Any other use after closing throws {@link
 *       IllegalStateException}, except for asking what never changes, such as a size.
 *   <li>A negative size, or a handle from another device, throws {@link IllegalArgumentException}.
 *       A range outside its memory throws {@link IndexOutOfBoundsException}. Nothing is enqueued.
 *   <li>A size of zero is legal.
 *   <li>A driver's failure throws {@link dev.headroom.api.DeviceException}.
 * </ul>
 */
@NullMarked
package dev.headroom.api;

import org.jspecify.annotations.NullMarked;
