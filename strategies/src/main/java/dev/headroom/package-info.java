/**
 * The entry point: {@link dev.headroom.Headroom}, and the scopes that own its memory.
 *
 * <p>Throughout Headroom's packages:
 *
 * <ul>
 *   <li>An argument is never null unless it is marked so; null throws {@link NullPointerException}.
 *   <li>An immutable type is safe on any thread. Only what is {@link AutoCloseable} needs closing.
 *   <li>Failures are unchecked. Those that are no misuse extend {@link
 *       dev.headroom.api.HeadroomException}; any call that uses the device may throw {@link
 *       dev.headroom.api.DeviceException}.
 *   <li>A {@code long} size or offset counts bytes, unless its name says otherwise.
 * </ul>
 */
@NullMarked
package dev.headroom;

import org.jspecify.annotations.NullMarked;
