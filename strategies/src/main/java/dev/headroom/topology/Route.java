package dev.headroom.topology;

/** The way that a copy's bytes take. It may gain constants. */
public enum Route {
  /** Within one device. */
  LOCAL,

  /** From device to device, by peer access. */
  DIRECT,

  /** Through pinned host memory, a piece at a time, with downloads and uploads side by side. */
  STAGED
}
