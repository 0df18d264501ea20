package dev.headroom.shard;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * Checks that all ranks make the same call, at the cost of one small all-gather. Whatever a rank
 * wants, leaving and failing included, it starts with that all-gather, so the transport's calls
 * always match. All ranks see the same fingerprints, and so all go on or all stop.
 */
final class Agreement {
  private static final int STAMP_BYTES = 2 * Long.BYTES;

  /** One byte that marks a failure, then a description with a zero after it. */
  private static final int ACCOUNT_BYTES = 2048;

  /** Keeps the message short where hundreds of ranks all differ. */
  private static final int MOST_CALLS_NAMED = 8;

  private record Stamp(long fingerprint, long bytes) {}

  private final Transport transport;
  private final MemorySegment stamps;
  private final MemorySegment ownStamp;
  private long calls;

  Agreement(Transport transport) {
    this.transport = transport;
    this.stamps = Arena.ofAuto().allocate((long) STAMP_BYTES * transport.size(), Long.BYTES);
    this.ownStamp = stamps.asSlice((long) STAMP_BYTES * transport.rank(), STAMP_BYTES);
  }

  /** Returns null if all agree, and otherwise the same failure on every rank. */
  @Nullable CollectiveException dispute(Call call) {
    calls++;
    Stamp own = new Stamp(call.fingerprint(), call.bytes());
    ownStamp.setAtIndex(JAVA_LONG, 0, own.fingerprint());
    ownStamp.setAtIndex(JAVA_LONG, 1, own.bytes());
    transport.allGather(ownStamp, stamps);
    for (int rank = 0; rank < transport.size(); rank++) {
      if (stampOf(rank).fingerprint() != own.fingerprint()
          || stampOf(rank).bytes() != own.bytes()) {
        return explain(gatherAccounts(call));
      }
    }
    return null;
  }

  private Stamp stampOf(int rank) {
    return new Stamp(
        stamps.getAtIndex(JAVA_LONG, 2L * rank), stamps.getAtIndex(JAVA_LONG, 2L * rank + 1));
  }

  private MemorySegment gatherAccounts(Call call) {
    MemorySegment accounts = Arena.ofAuto().allocate((long) ACCOUNT_BYTES * transport.size());
    MemorySegment own = accounts.asSlice((long) ACCOUNT_BYTES * transport.rank(), ACCOUNT_BYTES);
    byte[] text = call.describe().getBytes(UTF_8);
    own.set(JAVA_BYTE, 0, (byte) (call.kind() == Call.Kind.FAIL ? 1 : 0));
    MemorySegment.copy(text, 0, own, JAVA_BYTE, 1, Math.min(text.length, ACCOUNT_BYTES - 2));
    transport.allGather(own, accounts);
    return accounts;
  }

  private CollectiveException explain(MemorySegment accounts) {
    Map<Stamp, List<Integer>> camps = new LinkedHashMap<>();
    for (int rank = 0; rank < transport.size(); rank++) {
      if (accounts.get(JAVA_BYTE, (long) ACCOUNT_BYTES * rank) != 0) {
        String[] typeAndMessage = textOf(accounts, rank).split(" ", 2);
        return new CollectiveException(failed(rank, typeAndMessage[1]), null, typeAndMessage[0]);
      }
      camps.computeIfAbsent(stampOf(rank), _ -> new ArrayList<>()).add(rank);
    }
    StringJoiner asked = new StringJoiner("; ");
    for (List<Integer> ranks : camps.values().stream().limit(MOST_CALLS_NAMED).toList()) {
      asked.add(name(ranks) + " asked " + request(textOf(accounts, ranks.getFirst())));
    }
    if (camps.size() > MOST_CALLS_NAMED) {
      asked.add("the rest made %d other calls".formatted(camps.size() - MOST_CALLS_NAMED));
    }
    return new CollectiveException(
        "The ranks disagree at their call %d: %s. All must make the same calls in the same order"
            .formatted(calls, asked));
  }

  static String failed(int rank, String message) {
    return "Rank %d failed: %s".formatted(rank, message);
  }

  private static String request(String description) {
    return description.equals(Call.LEAVE.describe()) ? description : "for " + description;
  }

  private static String textOf(MemorySegment accounts, int rank) {
    return accounts.getString((long) ACCOUNT_BYTES * rank + 1);
  }

  /** As in "ranks 0-2, 5". */
  private static String name(List<Integer> ranks) {
    StringJoiner runs = new StringJoiner(", ", ranks.size() == 1 ? "rank " : "ranks ", "");
    int start = 0;
    for (int end = 1; end <= ranks.size(); end++) {
      if (end == ranks.size() || ranks.get(end) != ranks.get(end - 1) + 1) {
        runs.add(ranks.get(start) + (end - start == 1 ? "" : "-" + ranks.get(end - 1)));
        start = end;
      }
    }
    return runs.toString();
  }
}
