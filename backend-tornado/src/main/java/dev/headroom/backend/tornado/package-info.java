/**
 * The backend for TornadoVM. {@link dev.headroom.backend.tornado.Tornado} runs a program's own task
 * graphs on Headroom's memory.
 */
@NullMarked
package dev.headroom.backend.tornado;

import org.jspecify.annotations.NullMarked;
