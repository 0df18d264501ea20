package dev.headroom.cli.link;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.Transfer;

/** A backend's own pinned copies, for one whose binding this program does not know. */
final class TransferMover implements Mover {
  private final Transfer transfer;
  private final DeviceStream stream;
  private final DeviceMemory memory;
  private final PinnedMemory pinned;

  TransferMover(Device device, long byteSize) {
    transfer = device.transfer();
    stream = device.newStream();
    memory = device.allocator().allocate(byteSize);
    pinned = device.allocator().allocatePinned(byteSize);
  }

  @Override
  public String name() {
    return "the backend's Transfer";
  }

  @Override
  public void change(byte value) {
    transfer.fill(stream, memory, 0, memory.byteSize(), value);
    stream.synchronize();
  }

  @Override
  public void fromDevice() {
    transfer.download(stream, memory, 0, pinned.segment());
    stream.synchronize();
  }

  @Override
  public void toDevice() {
    transfer.upload(stream, pinned.segment(), memory, 0);
    stream.synchronize();
  }

  @Override
  public void close() {
    stream.close();
    pinned.close();
    memory.close();
  }
}
