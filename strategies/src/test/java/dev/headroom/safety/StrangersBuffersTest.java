package dev.headroom.safety;

import static dev.headroom.safety.Rig.KIB;
import static dev.headroom.safety.Rig.MIB;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.backend.host.Host;
import dev.headroom.pool.UnifiedBuffer;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@GivesUp
class StrangersBuffersTest {
  @ParameterizedTest
  @ValueSource(ints = {4, 32})
  void aNewBufferShowsNoOtherScopesBytes(int mebibytes) {
    try (Rig rig = new Rig((long) mebibytes * MIB)) {
      List<Scope> scopes = List.of(rig.scope, rig.newStranger(), rig.newStranger());
      List<DeviceStream> streams = List.of(rig.stream, rig.newStream());
      Set<String> shown = ConcurrentHashMap.newKeySet();
      List<Buffer> live = new ArrayList<>();
      Random random = new Random(mebibytes);
      int turn = 0;
      for (int step = 0; step < 1500; step++) {
        turn = random.nextInt(8) == 0 ? random.nextInt(scopes.size()) : turn;
        byte own = (byte) (turn + 1);
        Scope scope = scopes.get(turn);
        DeviceStream stream = streams.get(random.nextInt(16) == 0 ? 1 : 0);
        int size = 1 + random.nextInt(random.nextInt(8) == 0 ? mebibytes * 32 * KIB : 4 * KIB);
        Buffer buffer =
            random.nextInt(8) == 0 ? scope.buffer(size, 4096, stream) : scope.buffer(size, stream);
        MemorySegment bytes = Host.segment(buffer.memory(stream));
        Host.launch(
            stream,
            () -> {
              for (int at = 0; at < size; at += 61) {
                byte found = bytes.get(JAVA_BYTE, at);
                if (found != 0 && found != own) {
                  shown.add(found + " to " + own);
                }
              }
              bytes.fill(own);
            });
        live.add(buffer);
        while (live.size() > random.nextInt(12)) {
          live.remove(random.nextInt(live.size())).close();
        }
        switch (random.nextInt(100)) {
          case 0 -> rig.crowdOut();
          case 1 -> rig.headroom.pool().clear();
          default -> {}
        }
      }
      streams.forEach(DeviceStream::synchronize);

      assertThat(shown).isEmpty();
    }
  }

  @Test
  void anUnwrittenBufferBringsNoneIntoATensor() {
    try (Rig rig = new Rig(MIB)) {
      leave(rig, rig.newStranger(), 7);

      Buffer unwritten = rig.scope.buffer(KIB, rig.stream);

      rig.assertHolds(rig.scope.adopt("t", ElementType.UINT8, Shape.of(KIB), unwritten), 0);
    }
  }

  @Test
  void unifiedMemoryShowsNone() {
    try (Rig rig = new Rig(MIB)) {
      try (UnifiedBuffer theirs = rig.newStranger().unifiedBuffer(KIB, rig.stream)) {
        theirs.awaitSegment().fill((byte) 7);
      }
      rig.stream.synchronize();

      assertThat(rig.scope.unifiedBuffer(KIB, rig.stream).awaitSegment().toArray(JAVA_BYTE))
          .containsOnly(0);
    }
  }

  @Test
  void aScopesOwnMemoryIsNotZeroedAgainThoughItMergesAndSplits() {
    try (Rig rig = new Rig(8 * MIB)) {
      var _ = rig.newStranger();
      var _ = rig.scope.buffer(100 * KIB, rig.stream);
      List<Buffer> pair =
          List.of(filled(rig, rig.scope, 300 * KIB, 5), filled(rig, rig.scope, 300 * KIB, 5));
      pair.forEach(Buffer::close);

      Buffer again = rig.scope.buffer(500 * KIB, rig.stream);

      rig.assertHolds(rig.scope.adopt("t", ElementType.UINT8, Shape.of(500 * KIB), again), 5);
    }
  }

  private static void leave(Rig rig, Scope scope, int value) {
    filled(rig, scope, KIB, value).close();
  }

  private static Buffer filled(Rig rig, Scope scope, int size, int value) {
    Buffer buffer = scope.buffer(size, rig.stream);
    rig.headroom
        .device()
        .transfer()
        .fill(rig.stream, buffer.memory(rig.stream), 0, size, (byte) value);
    return buffer;
  }
}
