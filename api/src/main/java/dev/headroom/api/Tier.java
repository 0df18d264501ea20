package dev.headroom.api;

/** A place that holds tensors under a budget of its own, fastest first. */
public enum Tier {
  DEVICE,
  HOST,
  DISK
}
