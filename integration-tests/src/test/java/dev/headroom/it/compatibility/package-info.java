/**
 * Keeps the record of what the user docs have shown. {@link ShownApi} and {@link ShownCommands} say
 * how a page is read, and {@link Promises} how the record may change.
 *
 * <p>The record also holds some lines that the docs describe without naming them. It does not hold
 * nullness annotations, behaviour, or the flags and keys of {@code benchmark}, and TornadoVM's file
 * is checked only with its SDK.
 */
package dev.headroom.it.compatibility;
