/** The arithmetic of GPT-2, as a few general kernels that each backend implements. */
@NullMarked
package dev.headroom.gpt2.kernel;

import org.jspecify.annotations.NullMarked;
