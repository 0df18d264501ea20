package dev.headroom.conformance;

import dev.headroom.Copier;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.conformance.Pair.Side;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.Route;
import dev.headroom.topology.Synchronization;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;

/** The runtime's direct and staged copies, over two devices of the backend. */
final class RouteChecks {
  private static final int BUDGET_BYTES = 4 << 20;
  private static final int CHUNK_BYTES = 8192;
  private static final int DELAY_MILLISECONDS = 24;
  private static final CopyOptions CHUNKED =
      CopyOptions.defaults().withLargestChunk(new ByteSize(CHUNK_BYTES));

  private RouteChecks() {}

  static List<Check> all() {
    List<Check> checks = new ArrayList<>();
    for (Route route : List.of(Route.DIRECT, Route.STAGED)) {
      checks.add(check(route, "any range, in both directions", RouteChecks::ranges));
      checks.add(check(route, "it follows the source's stream", RouteChecks::follows));
      checks.add(check(route, "the source is not changed or reused under it", RouteChecks::guards));
      checks.add(check(route, "a tensor larger than the budget", RouteChecks::tensor));
    }
    return checks;
  }

  private static Check check(Route route, String what, Consumer<Pair> body) {
    return new Check(
        "%s copy: %s".formatted(route.name().toLowerCase(Locale.ROOT), what),
        rig -> {
          try (Pair pair = new Pair(rig, route, BUDGET_BYTES)) {
            body.accept(pair);
          }
        });
  }

  private static void ranges(Pair pair) {
    expectRanges(pair, pair.near, pair.far);
    expectRanges(pair, pair.far, pair.near);
  }

  private static void expectRanges(Pair pair, Side from, Side to) {
    int whole = 12 * CHUNK_BYTES;
    byte[] contents = Bytes.random(whole, 1);
    byte[] expected = Bytes.random(whole, 2);
    Buffer source = from.buffer(contents);
    Buffer target = to.buffer(expected);
    Copier copier = pair.copier(CHUNKED);
    int offset = 0;
    for (int size :
        new int[] {whole, 0, 1, CHUNK_BYTES + 1, 3 * CHUNK_BYTES, 11 * CHUNK_BYTES - 1}) {
      DeviceStream out = from.rig().stream;
      pair.expectRoute(
          copier.copy(source, offset, out, target, 3L * offset, to.rig().stream, size));
      System.arraycopy(contents, offset, expected, 3 * offset, size);
      to.rig().expectContents("a copy of %d bytes".formatted(size), to.memory(target), 0, expected);
      offset += 7;
    }
  }

  private static void follows(Pair pair) {
    Rig receiver = pair.far.rig();
    Buffer source = pair.near.buffer(new byte[Race.BYTES]);
    Buffer target = pair.far.buffer(new byte[Race.BYTES]);
    Race.run(
        pair.near.rig(),
        race -> {
          race.write(source.memory(race.writer));
          pair.expectRoute(pair.copier(CHUNKED).copy(source, race.writer, target, receiver.stream));
          receiver.expectContents(
              "a copy behind a late write", pair.far.memory(target), 0, race.written());
        });
  }

  private static void guards(Pair pair) {
    Rig sender = pair.near.rig();
    Rig receiver = pair.far.rig();
    Race.Delay delay = new Race.Delay(receiver);
    int size = 6 * CHUNK_BYTES;
    Buffer target = pair.far.buffer(new byte[size]);
    for (Synchronization mode : Synchronization.values()) {
      byte[] contents = Bytes.random(size, mode.name().length());
      Buffer source = pair.near.buffer(contents);
      delay.enqueue(receiver.stream, DELAY_MILLISECONDS);
      pair.copier(CHUNKED.withSynchronization(mode))
          .copy(source, sender.stream, target, receiver.stream);
      if (mode != Synchronization.EXPLICIT) {
        sender.transfer.fill(sender.stream, pair.near.memory(source), 0, size, (byte) 0);
      }
      source.close();
      // This would get the source's memory, if nothing kept that for the copy.
      pair.near.scope().zeroedBuffer(size, sender.stream).close();
      receiver.expectContents("a late copy, " + mode, pair.far.memory(target), 0, contents);
    }
  }

  private static void tensor(Pair pair) {
    byte[] contents = Bytes.random(BUDGET_BYTES + 12_345, 3);
    Shape shape = Shape.of(contents.length);
    Tensor source = pair.near.scope().tensor("x", ElementType.UINT8, shape, Source.of(contents));
    Tensor target = pair.far.scope().tensor("x", ElementType.UINT8, shape);
    pair.expectRoute(pair.copier(CopyOptions.defaults()).copy(source, target));
    source.close();
    byte[] arrived = new byte[contents.length];
    pair.far.runtime().store().copyOut(target, Sink.of(arrived)).join();
    Bytes.expectEqual("a tensor that went in tiles", contents, arrived);
  }
}
