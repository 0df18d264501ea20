/** ONNX Runtime sessions in regions, beside stock ones. */
@NullMarked
package dev.headroom.benchmarks.onnx;

import org.jspecify.annotations.NullMarked;
