package dev.headroom.conformance;

import static dev.headroom.conformance.Expect.expect;

import dev.headroom.Copier;
import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceMemory;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerCopy;
import dev.headroom.topology.Route;
import java.util.ArrayList;
import java.util.List;

/** Runtimes on a check's device and the next, and one route between them. */
final class Pair implements AutoCloseable {
  private static final ByteSize HOST_BUDGET = ByteSize.ofMebibytes(32);

  /**
   * One of the two devices. Its buffers belong to its rig's stream.
   *
   * @param made keeps the buffers that checks leave to the scope from being reported as leaks
   */
  record Side(Rig rig, Headroom runtime, Scope scope, List<Buffer> made) {
    static Side on(Rig rig, long budgetBytes) {
      Headroom runtime =
          Headroom.builder()
              .device(rig.device)
              .deviceBudget(new ByteSize(budgetBytes))
              .hostBudget(HOST_BUDGET)
              .diskBudget(new ByteSize(0))
              .open();
      return new Side(rig, runtime, runtime.newScope("check"), new ArrayList<>());
    }

    Buffer buffer(byte[] contents) {
      Buffer buffer = scope.buffer(contents.length, rig.stream);
      made.add(buffer);
      rig.write(memory(buffer), 0, contents);
      return buffer;
    }

    DeviceMemory memory(Buffer buffer) {
      return buffer.memory(rig.stream);
    }
  }

  final Side near;
  final Side far;
  private final Route route;
  private final DeviceGroup group;

  /** Skips the check if the devices lack the route. */
  Pair(Rig rig, Route route, long budgetBytes) {
    this.route = route;
    Rig other = route == Route.DIRECT ? rig.peer() : rig.neighbour();
    near = Side.on(rig, budgetBytes);
    try {
      far = Side.on(other, budgetBytes);
    } catch (RuntimeException e) {
      near.runtime().close();
      throw e;
    }
    group = DeviceGroup.of(List.of(near.runtime(), far.runtime()));
  }

  /** Where the devices have no peer access, the runtime must find that out by itself. */
  Copier copier(CopyOptions options) {
    boolean mustBeTold = route == Route.STAGED && near.rig().transfer.canReach(far.rig().device);
    return group.with(options.withPeerAccess(!mustBeTold));
  }

  void expectRoute(PeerCopy copy) {
    expect(copy.route() == route, "the copy was %s, not %s", copy.route(), route);
  }

  @Override
  public void close() {
    try (Headroom _ = near.runtime();
        Headroom _ = far.runtime()) {
      group.close();
    }
  }
}
