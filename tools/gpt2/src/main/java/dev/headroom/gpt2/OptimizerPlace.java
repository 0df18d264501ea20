package dev.headroom.gpt2;

/** Where AdamW runs. */
public enum OptimizerPlace {
  /** In kernels, so the moments must come to the device in each step. */
  DEVICE,

  /** On the CPU, so the moments stay off the device, and only gradients and weights travel. */
  HOST
}
