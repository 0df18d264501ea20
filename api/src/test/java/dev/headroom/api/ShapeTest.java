package dev.headroom.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;

class ShapeTest {
  @Test
  void scalarsEmptyAndHugeShapesHaveSizes() {
    assertThat(ElementType.FLOAT32.byteSize(Shape.of())).isEqualTo(4);
    assertThat(ElementType.FLOAT32.byteSize(Shape.of(Long.MAX_VALUE, 2, 0))).isZero();
    assertThat(ElementType.FLOAT32.byteSize(Shape.of(50_000, 50_000))).isEqualTo(10_000_000_000L);
  }

  @Test
  void quantisedTypesCountWholeBlocks() {
    ElementType q4 = new ElementType("q4_0", 32, 18);
    assertThat(q4.byteSize(Shape.of(2, 64))).isEqualTo(72);
    assertThatIllegalArgumentException().isThrownBy(() -> q4.byteSize(Shape.of(33)));
  }

  @Test
  void negativeAndOverflowingShapesAreRefused() {
    assertThatIllegalArgumentException().isThrownBy(() -> Shape.of(0, -1));
    assertThatIllegalArgumentException().isThrownBy(() -> Shape.of(1L << 32, 1L << 31));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> ElementType.FLOAT64.byteSize(Shape.of(1L << 61)));
  }
}
