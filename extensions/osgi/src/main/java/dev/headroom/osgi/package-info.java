/** The bundle that registers providers, and keeps a runtime open for each configuration. */
@NullMarked
package dev.headroom.osgi;

import org.jspecify.annotations.NullMarked;
