/** Measures the store's transfers beside the raw binding's. */
@NullMarked
package dev.headroom.cli.link;

import org.jspecify.annotations.NullMarked;
