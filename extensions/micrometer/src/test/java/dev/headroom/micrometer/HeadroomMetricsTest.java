package dev.headroom.micrometer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class HeadroomMetricsTest {
  private static final long MIB = 1 << 20;

  @AutoClose private final Headroom headroom = open(1);
  @AutoClose private final MeterRegistry registry = new SimpleMeterRegistry();

  private static Headroom open(long mebibytes) {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(ByteSize.ofMebibytes(mebibytes))
        .eviction("lru")
        .open();
  }

  private double value(String name, String... tags) {
    return registry
        .get("headroom." + name)
        .tags(tags)
        .meter()
        .measure()
        .iterator()
        .next()
        .getValue();
  }

  @Test
  void metersFollowTwoTensorsThatTakeTurnsOnTheDevice() {
    new HeadroomMetrics(headroom).bindTo(registry);
    Scope scope = headroom.newScope("model");
    Tensor a = scope.tensor("a", ElementType.UINT8, Shape.of(MIB));
    Tensor b = scope.tensor("b", ElementType.UINT8, Shape.of(MIB));
    DeviceStream stream = headroom.device().newStream();
    for (Tensor tensor : List.of(a, b, a, a)) {
      headroom.store().lease(stream).update(tensor).acquire().close();
    }

    assertThat(value("memory.budget", "tier", "device", "backend", "host", "device", "0"))
        .isEqualTo(MIB);
    assertThat(value("memory.stored", "tier", "host")).isEqualTo(MIB);
    assertThat(value("memory.reserved", "tier", "disk")).isZero();
    assertThat(value("lookups", "tier", "device", "result", "hit")).isEqualTo(1);
    assertThat(value("lookups", "tier", "device", "result", "miss")).isEqualTo(3);
    assertThat(value("evictions", "tier", "device")).isEqualTo(2);
    assertThat(value("transferred", "route", "upload")).isEqualTo(MIB);
    assertThat(value("transferred", "route", "download")).isEqualTo(2 * MIB);
    assertThat(value("pool.allocations")).isEqualTo(3);
    assertThat(value("pool.pressure")).isEqualTo(1);

    headroom.close();
    assertThat(value("pool.live")).isZero();
  }

  @Test
  void tagsTellRuntimesApartAndClosingRemovesOnlyItsOwnMeters() {
    try (Headroom other = open(2);
        HeadroomMetrics kept = new HeadroomMetrics(other, Tags.of("model", "large"))) {
      kept.bindTo(registry);
      int each = registry.getMeters().size();
      try (HeadroomMetrics passing = new HeadroomMetrics(headroom, Tags.of("model", "small"))) {
        passing.bindTo(registry);
        assertThat(value("memory.budget", "tier", "device", "model", "small")).isEqualTo(MIB);
      }
      assertThat(registry.getMeters()).hasSize(each);
      assertThat(value("memory.budget", "tier", "device")).isEqualTo(2 * MIB);
    }
    assertThat(registry.getMeters()).isEmpty();
  }

  @Test
  void theNextRuntimeTakesOverTheMetersWhicheverBinderClosesFirst() {
    HeadroomMetrics first = new HeadroomMetrics(headroom);
    first.bindTo(registry);
    int each = registry.getMeters().size();
    try (Headroom next = open(2);
        HeadroomMetrics second = new HeadroomMetrics(next)) {
      second.bindTo(registry);
      first.close();

      assertThat(registry.getMeters()).hasSize(each);
      assertThat(value("memory.budget", "tier", "device")).isEqualTo(2 * MIB);
    }
    assertThat(registry.getMeters()).isEmpty();
  }
}
