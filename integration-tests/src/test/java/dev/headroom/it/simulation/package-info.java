/**
 * Seeded random programs that use the exported API on simulated devices and a simulated disk, while
 * calls fail. A failure prints its seed, the command that repeats it, and each thread's last steps.
 *
 * <p>An operation is a step that calls the runtime on something; empty steps are not counted. Steps
 * cover buffers, tensors and their views, files, caches, block pools and regions.
 *
 * <p>A seed chooses the threads, the devices and their capabilities, the settings, every step, and
 * whether the n-th call of each kind fails. It does not fix how the store's workers and the
 * program's threads interleave. A failure that needs a race may therefore take many repeats, or
 * stay away, so keep the printed report.
 *
 * <h2>What must hold</h2>
 *
 * <ul>
 *   <li>No device call passes a budget, or uses memory that is closed, unmapped or not ordered
 *       after its last use.
 *   <li>Every kernel, host lease and copy finds the bytes of a plain array, and so would a crash
 *       after a flush.
 *   <li>After each step the ledgers equal what the device holds. At the end all memory comes back,
 *       and the event log adds up to the counters.
 *   <li>Some step ends within 20 seconds, and every exception has an injected fault as its cause.
 * </ul>
 *
 * <h2>What is left out</h2>
 *
 * <p>Checkpointing, sharding and saving are not simulated, and no thread takes steps during a move.
 * No fault is injected where a placement is told of a free range, nor into questions such as a
 * device's capabilities. A free that fails and keeps the memory is not simulated.
 *
 * <h2>Races</h2>
 *
 * <p>The Lincheck tests run calls on several threads of the same device, and compare the results
 * with those of a sequential class in some order. They sample the interleavings and do not exhaust
 * them, and they take hash tables and the moving of bytes in one step. The store's workers take no
 * part, so host leases, copies and spilling race only in the random programs and in {@link
 * ClosingTest}.
 */
package dev.headroom.it.simulation;
