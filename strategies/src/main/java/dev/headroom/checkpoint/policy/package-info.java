/** The built-in checkpoint policies. They work on sizes and costs alone. */
@NullMarked
package dev.headroom.checkpoint.policy;

import org.jspecify.annotations.NullMarked;
