package dev.headroom.shard.collectives;

import dev.headroom.shard.Collectives;
import dev.headroom.shard.Transport;
import java.util.List;
import java.util.stream.IntStream;

/** Ranks as threads of this process. */
public final class InProcessCollectives implements Collectives {
  public InProcessCollectives() {}

  @Override
  public String name() {
    return IN_PROCESS;
  }

  @Override
  public List<Transport> connect(int ranks) {
    Meeting meeting = new Meeting(ranks);
    return IntStream.range(0, ranks)
        .<Transport>mapToObj(rank -> new ThreadTransport(meeting, rank, ranks))
        .toList();
  }
}
