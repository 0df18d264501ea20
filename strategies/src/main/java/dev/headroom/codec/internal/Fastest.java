package dev.headroom.codec.internal;

/**
 * Chooses conversions on first use, so that a runtime without codecs never loads the Vector API.
 */
final class Fastest {
  private static final boolean VECTORS = hasVectors();

  static final BulkConversion FLOAT16 = VECTORS ? new VectorFloat16() : new ArrayFloat16();
  static final BulkConversion BFLOAT16 = VECTORS ? new VectorBfloat16() : new ScalarBfloat16();

  private Fastest() {}

  // Linking is the one test that holds on the class path, on the module path and in OSGi.
  private static boolean hasVectors() {
    try {
      return Lanes.suitProcessor();
    } catch (LinkageError absent) {
      return false;
    }
  }
}
