package dev.headroom.backend.cuda;

/** Something that a device hands out, and closes at the latest when it is closed itself. */
interface Resource extends AutoCloseable {
  /** When a closing device turns to it: work ends first, and mappings go before their memory. */
  enum Turn {
    STREAMS,
    ADDRESSES,
    REST
  }

  default Turn turn() {
    return Turn.REST;
  }

  /** Closes it, and returns only when no thread is using it in the driver any more. */
  default void closeWithDevice() {
    close();
  }

  @Override
  void close();
}
