/**
 * Shows where a run's memory went. Start at {@link dev.headroom.report.Report}.
 *
 * <h2>The verdict</h2>
 *
 * <p>It looks at the busiest stream. A refusal or failure that ended the run comes first. Next come
 * stalls, if they are 10% of the time and at least half as long as the idle time: it blames the
 * disk, decoding, other leases or unforeseeable misses if one of those covers half of them, and
 * else transfers. Next comes a stream that idled for longer than it computed, and last compute. It
 * counts less time as stalled than {@code train} does, which includes the gaps in which no lease
 * had been asked for.
 *
 * <p>A miss is foreseeable if it is a first use, or one of the first four of a range that a lease
 * wrote first, or if its stream has a declared order. It also is if the range came next the last
 * time that the same one, two or eight leases ran, if it comes after as many leases as before to
 * within an eighth, or if no order could have shown yet.
 *
 * <p>The least possible uploads follow the budget as it changed, less what is set aside and what
 * buffers take. Zeros, duplicates, strided blocks and what a lease overwrites cost nothing.
 * Rounding, limits, marks and leases that are open together are ignored, and can only add to the
 * real traffic. The bound covers about 300,000 tensor uses.
 *
 * <h2>Predictions</h2>
 *
 * <p>A prediction assumes a constant device budget and 256 GiB of room on the host. Duplicates are
 * ignored unless they are over 2% of the leased bytes, and the predictions are then rough. An
 * append is replayed as an update of all rows, and a fork as zeros. A replay covers about 150,000
 * requests and tensor uses, and the rest is extrapolated from its second half, in whole steps if
 * there are marks. An eviction policy or placement of the run's own must be on the class or module
 * path.
 *
 * <h2>The page</h2>
 *
 * <p>A page stays under 10 MiB. For a long log it merges what is close in time and says so, but its
 * totals are exact. The log is read once, in memory that does not grow with its length, and names
 * after the first 100,000 share one row. The arrow keys, Home, End, +, - and 0 move and zoom. The
 * page needs a current browser, and is tested in Chromium. Its charts are <a
 * href="https://github.com/leeoniya/uPlot">uPlot</a>'s, whose MIT licence it carries.
 */
@NullMarked
package dev.headroom.report;

import org.jspecify.annotations.NullMarked;
