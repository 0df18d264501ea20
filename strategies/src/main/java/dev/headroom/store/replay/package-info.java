/**
 * Plans a repeating step once, offsets included, and then issues the stored operations. A plan is
 * only advice: each operation is checked against the table, so a wrong one costs time and nothing
 * else.
 *
 * <p>Long steps are planned on a worker while the program goes on. A plan is dropped if it moves
 * much more than deciding did, or if the store's share of the device changes. None is made while
 * other streams lease much of the device.
 */
@NullMarked
package dev.headroom.store.replay;

import org.jspecify.annotations.NullMarked;
