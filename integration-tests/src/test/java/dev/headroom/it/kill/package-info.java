/**
 * Kills and signals runs of {@code train --resume --save}, with budgets that make them spill. It
 * needs Linux, and a {@code TMPDIR} on a disk.
 *
 * <p>Ten runs in a row share a folder, and use one to three ranks. The seed picks a {@link Phase},
 * and a share of the time that it last took, but does not fix the timing. After each kill the
 * folder must resume the previous save or the new one, with the losses of an unbroken run, and the
 * spill folder must be empty. In 50 kills or more, every phase must have met one. A kill leaves the
 * page cache intact, so this does not test a power cut.
 *
 * <p>{@link KilledUpdateTest} does the same to a process that updates a file in place, and {@code
 * -Dheadroom.kills=100} makes it kill so many.
 */
package dev.headroom.it.kill;
