package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.api.DataException;
import dev.headroom.shard.ShardedStore;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32C;

/**
 * Steps that all ranks take together. A fault in a file fails them all, and leaves the job whole.
 */
final class Ranks {
  private Ranks() {}

  /** Runs work on this rank, and returns once it has succeeded on all. */
  static void each(ShardedStore ranks, String subject, Runnable work) {
    try {
      work.run();
    } catch (DataException e) {
      var _ = ranks.exchange(subject, Faults.reason(e).getBytes(UTF_8));
      throw e;
    }
    List<byte[]> faults = ranks.exchange(subject, new byte[0]);
    for (int rank = 0; rank < faults.size(); rank++) {
      if (faults.get(rank).length > 0) {
        throw new DataException(
            "On rank %d, %s".formatted(rank, new String(faults.get(rank), UTF_8)));
      }
    }
  }

  /** Rank 0's text. */
  static String first(ShardedStore ranks, String subject, String text) {
    return new String(ranks.exchange(subject, text.getBytes(UTF_8)).getFirst(), UTF_8);
  }

  static void agree(ShardedStore ranks, String subject, ByteBuffer... contents) {
    CRC32C crc = new CRC32C();
    for (ByteBuffer bytes : contents) {
      crc.update(bytes);
    }
    ranks.agree(subject, "checksum %08x".formatted(crc.getValue()));
  }
}
