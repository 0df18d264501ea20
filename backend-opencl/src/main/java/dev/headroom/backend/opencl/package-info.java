/**
 * The {@code opencl} backend. Programs reach its handles through {@link
 * dev.headroom.backend.opencl.OpenCl}.
 *
 * <p>Each open device has a context of its own. A new allocation is migrated to the device at once,
 * so that a lazy driver refuses it then, and not in a later kernel. There are no peer copies, since
 * a driver may move the whole allocation to the other device, outside its budget. Coarse-grained
 * shared virtual memory is not used.
 *
 * <p>OpenCL leaves it undefined to use overlapping buffers at once, unless both are only read, so
 * transfers use separate sub-buffers. On PoCL a strided copy names the whole allocations instead,
 * and one within an allocation passes through up to 1 MiB of scratch outside the budget. The path
 * for other drivers has run only with plain copies in place of that command.
 *
 * <h2>Differences between drivers</h2>
 *
 * <p>These follow the drivers' sources and others' reports, and are tested by injection. A GPU that
 * reports {@code CL_DEVICE_HOST_UNIFIED_MEMORY} counts as integrated. A card that Microsoft's
 * Direct3D 12 layer lists again is marked as a duplicate. Intel's driver is told to keep pinned
 * buffers on the host. Profiling on Apple's GPUs counts ticks of 125/3 ns, which a program must
 * convert for its own queues.
 *
 * <h2>Beyond the specification</h2>
 *
 * <p>The backend relies on these, in which a driver may differ:
 *
 * <ul>
 *   <li>A marker fails if earlier work on its queue has.
 *   <li>A context survives a migration that fails for lack of memory.
 *   <li>A mapped {@code CL_MEM_ALLOC_HOST_PTR} buffer is pinned.
 *   <li>A transfer's sub-buffer may overlap a slice in use by less than the alignment, if neither
 *       touches the other's bytes.
 * </ul>
 */
@NullMarked
package dev.headroom.backend.opencl;

import org.jspecify.annotations.NullMarked;
