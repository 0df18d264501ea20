package dev.headroom.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import dev.headroom.shard.ShardStatistics;
import dev.headroom.store.StoreStatistics;
import java.util.stream.LongStream;

/** Every rank's figures at the end of a run, as each rank knows them after an exchange. */
record RankReport(JsonArray ranks, int ranksInProcess) {
  /** Every rank calls it at the same point. */
  static RankReport gather(RankRuntime rank) {
    JsonArray all = new JsonArray();
    for (byte[] its :
        rank.sharded().exchange("each rank's figures", own(rank).toString().getBytes(UTF_8))) {
      all.add(new Gson().fromJson(new String(its, UTF_8), JsonObject.class));
    }
    return new RankReport(all, rank.ranksInProcess());
  }

  /** The highest of any rank. */
  long highest(String key) {
    return figures(key).max().orElseThrow();
  }

  long total(String key) {
    return figures(key).sum();
  }

  /** The most that any process used, since the host and disk budgets are a process's. */
  long highestOfAProcess(String key) {
    return ranksInProcess > 1 ? total(key) : highest(key);
  }

  /** Prints a line for each rank, if there are several. */
  void print(Output output) {
    if (ranks.size() == 1) {
      return;
    }
    for (JsonElement element : ranks) {
      JsonObject rank = element.getAsJsonObject();
      output.line(
          "rank %-9d %s of shards, %s gathered, %s reduced, %s at most on device %d",
          rank.get("rank").getAsInt(),
          new ByteSize(rank.get("shard_bytes").getAsLong()),
          new ByteSize(rank.get("bytes_gathered").getAsLong()),
          new ByteSize(rank.get("bytes_reduced").getAsLong()),
          new ByteSize(rank.get("peak_device_bytes").getAsLong()),
          rank.get("device_index").getAsInt());
    }
  }

  private LongStream figures(String key) {
    return ranks.asList().stream().mapToLong(rank -> rank.getAsJsonObject().get(key).getAsLong());
  }

  private static JsonObject own(RankRuntime rank) {
    DeviceInfo device = rank.headroom().device().info();
    StoreStatistics store = rank.headroom().store().statistics();
    ShardStatistics shards = rank.sharded().statistics();
    JsonObject json = new JsonObject();
    json.addProperty("rank", rank.sharded().rank());
    json.addProperty("device", device.name());
    json.addProperty("device_index", device.index());
    json.addProperty("threads", rank.threads());
    json.addProperty("device_budget_bytes", store.device().budgetBytes());
    json.addProperty("host_budget_bytes", store.host().budgetBytes());
    json.addProperty("tensor_bytes", store.tensorBytes());
    json.addProperty("needed_bytes", store.peakUsedTensorBytes());
    json.addProperty("peak_device_bytes", store.device().peakReservedBytes());
    json.addProperty("peak_host_bytes", store.host().peakReservedBytes());
    json.addProperty("peak_disk_bytes", store.disk().peakReservedBytes());
    json.addProperty("bytes_to_device", store.bytesToDevice());
    json.addProperty("bytes_from_device", store.bytesFromDevice());
    json.addProperty("shard_bytes", shards.shardBytes());
    json.addProperty("peak_copy_bytes", shards.peakCopyBytes());
    json.addProperty("bytes_gathered", shards.bytesGathered());
    json.addProperty("bytes_reduced", shards.bytesReduced());
    return json;
  }
}
