package dev.headroom.api;

/** What carries a direct copy between two devices. */
public enum LinkKind {
  /** NVIDIA's own link between GPUs. */
  NVLINK,

  /** PCI Express. */
  PCIE,

  /** None: both devices are the same machine's memory. */
  HOST_MEMORY,

  /** A stand-in for a link, which is paced in software. */
  SIMULATED,

  /** The driver does not tell. */
  UNKNOWN
}
