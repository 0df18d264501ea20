package dev.headroom.it.support;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Route;
import java.util.List;
import java.util.Random;

/** Sends a tensor from one backend to another and back, the second time through a codec. */
public final class CopiesBetweenBackends {
  private CopiesBetweenBackends() {}

  public static void check(Backend one, Backend other) {
    byte[] bytes = new byte[3_000_004];
    Random random = new Random(1);
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) random.nextInt(4);
    }
    Shape shape = Shape.of(bytes.length / 4);
    try (Headroom first = open(one);
        Headroom second = open(other);
        DeviceGroup group = DeviceGroup.of(List.of(first, second))) {
      Tensor source = first.newScope("a").tensor("x", ElementType.FLOAT32, shape, Source.of(bytes));
      Tensor abroad = second.newScope("b").tensor("x", ElementType.FLOAT32, shape);
      Tensor back = first.newScope("c").tensor("x", ElementType.FLOAT32, shape);

      PeerCopy copy = group.copy(source, abroad);
      group.with(CopyOptions.defaults().withCodec("lossless")).copy(abroad, back);

      byte[] arrived = new byte[bytes.length];
      first.store().copyOut(back, Sink.of(arrived)).join();
      assertThat(arrived).isEqualTo(bytes);
      assertThat(copy.route()).isEqualTo(Route.STAGED);
      assertThat(group.topology().link(0, 1).hasPeerAccess()).isFalse();
      assertThat(group.statistics().peerOut(0).encodedBytes()).isEqualTo(bytes.length);
      assertThat(group.statistics().peerIn(0).encodedBytes()).isLessThan(bytes.length);
    }
  }

  private static Headroom open(Backend backend) {
    return Headroom.builder()
        .backend(backend)
        .deviceBudget(ByteSize.ofMebibytes(16))
        .hostBudget(ByteSize.ofMebibytes(4))
        .open();
  }
}
