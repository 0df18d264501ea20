package dev.headroom.cli;

import dev.headroom.api.DeviceInfo;
import dev.headroom.shard.Communicator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * The ranks that share this rank's machine, itself included. A launcher may have given each its own
 * cores and GPUs already, and then there is nothing more to share out.
 *
 * @param onMachine how many there are
 * @param onSameCores how many of them may run on the same cores as this one
 * @param onSameDevices how many of them see the same devices
 * @param place this rank's place among the last
 */
record Neighbours(int onMachine, int onSameCores, int onSameDevices, int place) {
  /** Each narrows down the devices that a process sees. */
  private static final List<String> DEVICE_FILTERS =
      List.of(
          "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK");

  /** Every rank calls it at the same point. */
  static Neighbours of(Communicator rank) {
    if (rank.size() == 1) {
      return new Neighbours(1, 1, 1, 0);
    }
    // Slurm may hide the others' GPUs in a control group, and then calls each task's own GPU 0.
    int devices =
        System.getenv("SLURM_GPUS_PER_TASK") != null
            ? rank.rank()
            : DEVICE_FILTERS.stream().map(System::getenv).toList().hashCode();
    List<Integer> sameDevices = alike(rank, "each rank's devices", devices);
    return new Neighbours(
        rank.ranksOnThisMachine().size(),
        alike(rank, "each rank's cores", allowedCores().hashCode()).size(),
        sameDevices.size(),
        sameDevices.indexOf(rank.rank()));
  }

  /** Deals out the devices in turn. */
  DeviceInfo choose(List<DeviceInfo> devices) {
    return devices.get(place % devices.size());
  }

  /** How many ranks choose the same device as this one. */
  int sharing(List<DeviceInfo> devices) {
    return Math.ceilDiv(onSameDevices - place % devices.size(), devices.size());
  }

  private static List<Integer> alike(Communicator rank, String label, long trait) {
    long[] traits = rank.allGather(label, trait);
    return rank.ranksOnThisMachine().stream().filter(other -> traits[other] == trait).toList();
  }

  private static List<String> allowedCores() {
    try {
      return Files.readAllLines(Path.of("/proc/self/status")).stream()
          .filter(line -> line.startsWith("Cpus_allowed_list"))
          .toList();
    } catch (IOException _) {
      // Only Linux tells. Elsewhere all ranks count as sharing all cores.
      return List.of();
    }
  }
}
