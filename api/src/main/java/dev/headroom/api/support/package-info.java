/**
 * What Headroom's own backends and its MPI module share. This is not API. It makes no restricted
 * call, so that this module needs no native access.
 */
@NullMarked
package dev.headroom.api.support;

import org.jspecify.annotations.NullMarked;
