/** Shows where a run's memory went. Start at {@link dev.headroom.report.Report}. */
@NullMarked
package dev.headroom.report;

import org.jspecify.annotations.NullMarked;
