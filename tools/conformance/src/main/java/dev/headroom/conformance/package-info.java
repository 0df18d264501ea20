/**
 * Checks a backend against its contracts. Start at {@link dev.headroom.conformance.Conformance}.
 */
@NullMarked
package dev.headroom.conformance;

import org.jspecify.annotations.NullMarked;
