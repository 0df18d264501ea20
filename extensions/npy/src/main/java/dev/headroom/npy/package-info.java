/**
 * Opens, creates and updates NumPy's {@code .npy} files. Start at {@link Npy}.
 *
 * <p>Versions 1.0, 2.0 and 3.0 are read, in any spelling that NumPy accepts, and files are written
 * in version 1.0. Bytes after the array are left alone, with a warning. Long doubles are refused
 * because the file does not say whose they are. Creating and saving write C order, so a result for
 * an array in Fortran order is the transpose of what NumPy loads.
 *
 * <p>Both first write a hidden {@code .headroom-*.tmp} beside the file, which a crash may leave and
 * which can be deleted. On a file system without hard links, a crash while creating may leave an
 * empty file. Saving follows a symbolic link, and keeps the old file's permissions.
 */
@NullMarked
package dev.headroom.npy;

import org.jspecify.annotations.NullMarked;
