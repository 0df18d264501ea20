/**
 * What comes next, and how far that is trusted: the built-in policies, and the order of victims.
 *
 * <p>The policy {@code schedule} expects a tensor at its place in a stream's order if it recurs
 * there, and prefetches it. Failing that, it expects it after a steady interval, and failing that
 * by how often and how lately it was leased. Prefetching stops where its guesses fail, and a stream
 * that has gone quiet claims no memory. Each byte that holds an early transfer is one more to move
 * in each pass, so that room follows the bytes by which the open tensors pass the budget, and not
 * measured times.
 */
@NullMarked
package dev.headroom.store.forecast;

import org.jspecify.annotations.NullMarked;
