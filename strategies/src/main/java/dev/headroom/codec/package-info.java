/**
 * Encodings that let the host and disk tiers hold more.
 *
 * <h2>The built-in codecs</h2>
 *
 * <p>{@code float16} and {@code bfloat16} round to the nearest value, and a tie to the even one.
 * They keep subnormals, signed zeros and infinities, and give the bits of PyTorch's {@code
 * Tensor.to} for a contiguous tensor on an x86 CPU, NaNs included. If a kernel's value would
 * overflow under lossy writes, that piece stays plain, with a warning. So does a piece that a
 * lossless codec fails to encode. A failure to decode fails the lease, which can be tried again.
 *
 * <p>{@code int8} keeps each group of 64 values as its largest finite magnitude m, and one of 126
 * levels on either side of zero for each value. The error's bound is absolute, so values far below
 * m become zero. Zero, plus and minus m, the infinities and NaN come back, but negative zero loses
 * its sign. Encoding a decoded float32 tensor again changes nothing.
 *
 * <p>On disk each encoded piece is padded to 4 KiB, and a full host tier makes small pieces. So the
 * spill file can be much larger than the compression ratio suggests.
 */
@NullMarked
package dev.headroom.codec;

import org.jspecify.annotations.NullMarked;
