/** The benchmarks that need CUDA, beside its driver and PyTorch. */
@NullMarked
package dev.headroom.benchmarks.gpu;

import org.jspecify.annotations.NullMarked;
