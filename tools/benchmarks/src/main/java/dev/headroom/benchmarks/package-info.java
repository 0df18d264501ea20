/**
 * Speed and traffic, each measured beside a peer or a limit in the same run.
 *
 * <p>With {@code --json}, {@code hardware} has the components of {@code Hardware}, and {@code
 * summary} those of {@code Summary}. Each of {@code benchmarks} has a {@code name}, a {@code
 * status} of {@code done}, {@code skipped} or {@code failed}, a {@code reason}, {@code seconds},
 * and the lists {@code simulated}, {@code notes}, {@code not_measured} and {@code figures}. A
 * figure's name is for people, and may change.
 */
@NullMarked
package dev.headroom.benchmarks;

import org.jspecify.annotations.NullMarked;
