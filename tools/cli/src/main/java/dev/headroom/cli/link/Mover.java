package dev.headroom.cli.link;

/** One way of moving the same bytes off a device and back. Each call returns when it is done. */
interface Mover extends AutoCloseable {
  String name();

  /** Overwrites the bytes on the device, so that nothing can skip the download. */
  void change(byte value);

  void fromDevice();

  void toDevice();

  @Override
  void close();
}
