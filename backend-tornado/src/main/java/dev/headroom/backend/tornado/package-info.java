/**
 * The backend for TornadoVM. {@link dev.headroom.backend.tornado.Tornado} runs a program's own task
 * graphs on Headroom's memory.
 *
 * <p>A stream is a thread that runs each copy or graph to its end, since TornadoVM cannot order its
 * own queues. Fills and copies are kernels, which each stream compiles at their first use.
 * TornadoVM has no strided upload or download, so rows that lie apart on the device take a copy
 * each. Each allocation has a 16-byte header, which counts against the budget. Devices of
 * TornadoVM's PTX, CUDA, SPIR-V and Metal drivers are not listed.
 */
@NullMarked
package dev.headroom.backend.tornado;

import org.jspecify.annotations.NullMarked;
