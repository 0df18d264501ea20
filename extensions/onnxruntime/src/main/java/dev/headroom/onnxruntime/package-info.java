/** ONNX Runtime sessions whose weights and working memory lie in regions. */
@NullMarked
package dev.headroom.onnxruntime;

import org.jspecify.annotations.NullMarked;
