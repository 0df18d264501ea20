/**
 * The {@code lossless} codec, which is reached by name.
 *
 * <p>It splits elements of 2, 4 or 8 bytes into a plane for each byte, since exponents compress and
 * fractions do not. Each call that is under way uses about 1 MiB of native memory outside the
 * budgets, and a runtime keeps up to eight such workspaces until it is garbage collected. The
 * classifiers of zstd-jni, such as {@code linux_amd64}, are far smaller than its whole jar, but are
 * not OSGi bundles.
 */
@NullMarked
package dev.headroom.zstd;

import org.jspecify.annotations.NullMarked;
