/**
 * Gives each {@link Parser} inputs that Jazzer mutates under coverage guidance, for ten minutes by
 * default, in a heap of 128 MiB. An input fails if it takes over 20 seconds, fills the heap, or
 * throws anything but the documented exception. A refusal must name the file, on one short line.
 * What is accepted must agree with a second, plain reading, and where there is a writer, survive
 * being written again.
 *
 * <p>Each target's corpus, log and findings stay in {@code target/fuzz}, and the next run starts
 * from that corpus. To make a finding a test, copy it to the target's seeds in {@code
 * src/test/fuzz}, with a name that starts {@code accepted-} or {@code refused-}.
 *
 * <p>Inputs have at most 4 KiB, so only {@link LimitTrials} reaches the larger limits. It tries
 * those on bytes with padding, reads the longest chain without planning it, and leaves out GPT-2's
 * own. The coverage of Gson, FastCSV and zstd does not guide the fuzzer. What the system writes,
 * such as {@code /proc} and a launcher's variables, is not fuzzed, and neither is the script for
 * snapshots.
 */
package dev.headroom.it.fuzz;
