/** Reads tables as people and spreadsheets save them. */
@NullMarked
package dev.headroom.cli.csv;

import org.jspecify.annotations.NullMarked;
