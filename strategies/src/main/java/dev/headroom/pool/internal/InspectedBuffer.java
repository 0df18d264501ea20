package dev.headroom.pool.internal;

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
}
