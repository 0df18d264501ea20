package dev.headroom;

import java.util.List;

/** Runtimes side by side. */
final class OpenGroup implements DeviceGroup {
  private final List<OpenRuntime> runtimes;
  private final boolean ownsRuntimes;

  OpenGroup(List<? extends Headroom> members, boolean ownsRuntimes) {
    runtimes = members.stream().map(OpenGroup::opened).toList();
    this.ownsRuntimes = ownsRuntimes;
    if (runtimes.isEmpty()) {
      throw new IllegalArgumentException("A group needs at least one runtime");
    }
    if (runtimes.stream().map(Headroom::device).distinct().count() < runtimes.size()) {
      throw new IllegalArgumentException(
          "Two runtimes of the group share an open device; open it once for each");
    }
  }

  private static OpenRuntime opened(Headroom runtime) {
    if (runtime instanceof OpenRuntime open) {
      return open;
    }
    throw new IllegalArgumentException(
        "A group takes runtimes from Headroom.builder(), not a " + runtime.getClass().getName());
  }

  @Override
  public int size() {
    return runtimes.size();
  }

  @Override
  public OpenRuntime runtime(int device) {
    return runtimes.get(device);
  }

  @Override
  public List<Headroom> runtimes() {
    return List.copyOf(runtimes);
  }

  @Override
  public void synchronize(int device) {
    runtime(device).timelines().synchronize();
  }

  @Override
  public void synchronize() {
    runtimes.forEach(runtime -> runtime.timelines().synchronize());
  }

  @Override
  public void close() {
    if (ownsRuntimes) {
      OwnedMemory.closeAll(List.copyOf(runtimes));
    }
  }
}
