/**
 * Runs 16 threads on the host backend, whose tensors pass the device and host budgets, and verifies
 * every read. No name is used twice, and scopes, streams, regions and threads come and go. Each
 * thread also updates a file in place. Checkpointing, ranks, static plans and GPU drivers are not
 * soaked.
 *
 * <p>After a warm-up, the threads pause for a sample every 10 seconds. The run fails if the median
 * of a {@link Gauge} over the last third passes that over the first by more than it allows. It also
 * fails on a wrong byte, an exception, a stuck thread, an idle one that outstays a last pause, or a
 * device that was not kept full. A run of under five minutes skips the warm-up and allows more, so
 * it finds only gross leaks. The names of gauges after the minutes plant a leak of each kind, at
 * twice its allowance.
 */
package dev.headroom.it.soak;
