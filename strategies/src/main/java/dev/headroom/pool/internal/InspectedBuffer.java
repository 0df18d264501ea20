package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;

/** A buffer of the debug mode, whose closing throws what the checks have found. */
final class InspectedBuffer extends PooledBuffer {
  private final Inspector inspector;

  InspectedBuffer(Account account, Span span, long byteSize, Inspector inspector) {
    super(account, span, span.generation, byteSize);
    this.inspector = inspector;
  }

  @Override
  public void close() {
    super.close();
    inspector.throwFindings();
  }

  /** Closes one of several buffers, and leaves any finding until the rest are closed too. */
  static void closeDeferringFindings(Buffer buffer) {
    if (buffer instanceof InspectedBuffer inspected) {
      inspected.closeOnly();
    } else if (buffer instanceof ExtraHandle extra) {
      extra.closeOnly();
    } else {
      buffer.close();
    }
  }

  private void closeOnly() {
    super.close();
  }
}
