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
 *
 * <h2>Default budgets on shared memory</h2>
 *
 * <p>On a CPU or an integrated GPU, the defaults divide what is spare: 90% of the machine's or
 * container's memory, less the maximum heap of every process that {@code processesOnMachine}
 * counts, and at most 90% of what is available now. A tenth of the available memory always counts
 * as spare, and a tier that is left to its default gets at least 3%. So the sum can pass the
 * machine if a given budget, or the heaps, nearly fill it alone. No device gets more than 90% of
 * its own memory.
 *
 * <h2>Interrupts</h2>
 *
 * <p>An interrupt always stays set, loses no data, and closes no file that another call needs. A
 * call that does not have to wait ignores it, except for a collective or a save. A sharded lease or
 * a reduction throws {@code CancellationException} while its transfer goes on, so acquire the same
 * request, or await the same reduction, again. An interrupt does not end {@code abort}, {@code
 * moveTo}, the reading of a host lease's bytes, or a copy with a thread-confined source or sink.
 * Cancelling a copy's future does not stop the copy.
 *
 * <h2>Closing</h2>
 *
 * <p>A resource that is attached to a scope is closed after the scope's memory is freed. It may
 * call Headroom, but while the runtime is closing it must not wait for another thread to close that
 * too. If the backend fails to free memory, or to close a stream or event of Headroom's, that is
 * logged and closing goes on. The memory then no longer counts against its budget.
 *
 * <h2>Copies between devices</h2>
 *
 * <p>A tile of a tensor takes at most a quarter of the room that buffers leave in either budget,
 * and shrinks to 4 KiB if it must. A staged copy holds four pieces of 256 KiB to 16 MiB at once, so
 * that one is downloaded while another is uploaded. They take at most a quarter of the source's
 * host budget, or of the target's if only the source is a CPU of another backend. Codecs run on the
 * host, so they make no copy faster.
 *
 * <p>Copies from one device to another run in the order of their calls, on one channel. If the
 * kernel that wrote one's source fails, those queued behind it can fail too, each with an
 * exception, and later ones get a new channel. A measured bandwidth is the median of 3 copies of 1
 * to 64 MiB, made larger until one takes 20 ms, so it is lower where there is less room. A latency
 * is the median of 21 copies of one element.
 */
@NullMarked
package dev.headroom;

import org.jspecify.annotations.NullMarked;
