package dev.headroom.topology;

/**
 * Who waits for a copy between devices. In every mode the copy follows what both streams already
 * hold, the target's stream sees its result, and neither side's memory is reused before its end.
 * Leases order copies of tensors in full, so for those the first and last mode are the same. It may
 * gain constants.
 */
public enum Synchronization {
  /** The source's stream runs on. Before changing the source, wait for the {@link PeerCopy}. */
  EXPLICIT,

  /** The caller waits: the copy has finished when the call returns. */
  AUTOMATIC,

  /**
   * The source's stream waits too, by an event, so that its later work may change the source. The
   * default.
   */
  STREAM_EVENTS
}
