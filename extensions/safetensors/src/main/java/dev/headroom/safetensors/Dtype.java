package dev.headroom.safetensors;

import dev.headroom.api.ElementType;
import java.util.Arrays;
import java.util.Optional;

/** The format's element types, each named as a header spells it. */
enum Dtype {
  BOOL(ElementType.BOOL),
  U8(ElementType.UINT8),
  I8(ElementType.INT8),
  U16(ElementType.UINT16),
  I16(ElementType.INT16),
  U32(ElementType.UINT32),
  I32(ElementType.INT32),
  U64(ElementType.UINT64),
  I64(ElementType.INT64),
  F16(ElementType.FLOAT16),
  BF16(ElementType.BFLOAT16),
  F32(ElementType.FLOAT32),
  F64(ElementType.FLOAT64),
  C64(new ElementType("complex64", 1, 8)),
  F8_E4M3(new ElementType("float8_e4m3fn", 1, 1)),
  F8_E4M3FNUZ(new ElementType("float8_e4m3fnuz", 1, 1)),
  F8_E5M2(new ElementType("float8_e5m2", 1, 1)),
  F8_E5M2FNUZ(new ElementType("float8_e5m2fnuz", 1, 1)),
  F8_E8M0(new ElementType("float8_e8m0fnu", 1, 1)),
  F6_E2M3(new ElementType("float6_e2m3fn", 4, 3)),
  F6_E3M2(new ElementType("float6_e3m2fn", 4, 3)),
  F4(new ElementType("float4_e2m1fn", 2, 1));

  @SuppressWarnings("ImmutableEnumChecker") // A record of a string and two ints.
  final ElementType elementType;

  Dtype(ElementType elementType) {
    this.elementType = elementType;
  }

  static Optional<Dtype> named(String name) {
    return Arrays.stream(values()).filter(dtype -> dtype.name().equals(name)).findFirst();
  }

  static Optional<Dtype> of(ElementType type) {
    return Arrays.stream(values()).filter(dtype -> dtype.elementType.equals(type)).findFirst();
  }

  /** What its data must start at a multiple of, for a reader that maps the file. */
  int alignment() {
    return Integer.lowestOneBit(elementType.blockBytes());
  }
}
