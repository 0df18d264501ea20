import dev.headroom.*;
import dev.headroom.api.*;
import dev.headroom.store.Sink;

void main() {
  try (Headroom headroom = Headroom.builder().deviceBudget(ByteSize.parse("1MiB")).open()) {
    Tensor data = headroom.newScope("demo").tensor("data", ElementType.UINT8, Shape.of(8, 1 << 20));
    DeviceStream stream = headroom.device().newStream();
    for (byte i = 0; i < 8; i++) {
      Tensor row = data.rows(i, 1); // The budget holds one of the eight rows.
      try (Lease lease = headroom.store().lease(stream).write(row).acquire()) {
        headroom.device().transfer().fill(stream, lease.memory(row), 0, row.byteSize(), i);
      }
    }
    byte[] sample = new byte[1];
    headroom.store().copyOut(data.rows(3, 1), 0, Sink.of(sample)).join();
    IO.println("Row 3 holds " + sample[0] + ".\n" + headroom.store().statistics());
  }
}
