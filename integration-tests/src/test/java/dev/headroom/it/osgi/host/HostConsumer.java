package dev.headroom.it.osgi.host;

import dev.headroom.Headroom;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;

/** Computes x = 3x + 1 with a kernel of its own, in a bundle that is wired to the backend's. */
public final class HostConsumer {

  private HostConsumer() {}

  /** Returns the last memory that it used, which dies with its allocation. */
  public static Object advance(Headroom headroom, DeviceStream stream, List<Tensor> tensors) {
    MemorySegment last = null;
    for (Tensor tensor : tensors) {
      try (Lease lease = headroom.store().lease(stream).update(tensor).acquire()) {
        MemorySegment x = Host.segment(lease, tensor);
        Host.launch(
            stream,
            () -> {
              for (long i = 0; i < x.byteSize() / Integer.BYTES; i++) {
                x.setAtIndex(
                    ValueLayout.JAVA_INT, i, 3 * x.getAtIndex(ValueLayout.JAVA_INT, i) + 1);
              }
            });
        last = x;
      }
    }
    return last;
  }
}
