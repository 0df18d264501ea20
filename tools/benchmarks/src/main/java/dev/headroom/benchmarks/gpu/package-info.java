/**
 * The benchmarks that need CUDA, beside its driver and PyTorch.
 *
 * <p>The tests run them at tiny sizes on the stand-in driver. To try the PyTorch side without a
 * GPU, put that driver's folder in {@code LD_LIBRARY_PATH}, set {@code STAND_IN_INTERPRET=1}, and
 * give {@code --python} this module's {@code python_without_gpu.py}.
 */
@NullMarked
package dev.headroom.benchmarks.gpu;

import org.jspecify.annotations.NullMarked;
