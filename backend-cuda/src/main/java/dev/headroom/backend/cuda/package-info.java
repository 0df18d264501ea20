/**
 * The {@code cuda} backend. {@link dev.headroom.backend.cuda.Cuda} connects it to a program's own
 * JCuda code.
 */
@NullMarked
package dev.headroom.backend.cuda;

import org.jspecify.annotations.NullMarked;
