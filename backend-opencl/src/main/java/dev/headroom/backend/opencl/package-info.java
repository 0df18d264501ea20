/**
 * The {@code opencl} backend. Programs reach its handles through {@link
 * dev.headroom.backend.opencl.OpenCl}.
 */
@NullMarked
package dev.headroom.backend.opencl;

import org.jspecify.annotations.NullMarked;
