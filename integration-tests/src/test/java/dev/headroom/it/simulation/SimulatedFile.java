package dev.headroom.it.simulation;

import dev.headroom.it.simulation.Faults.Site;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Arrays;

/** A file in memory, whose channels read and write short, fail, fill up and return wrong bytes. */
final class SimulatedFile {
  private final Machine machine;
  private final Faults faults;

  /** Only the spill file is corrupted, since only it has checksums. */
  private final boolean isSpill;

  private final long budgetBytes;
  private byte[] bytes;
  private int length;
  private int openChannels;

  /** A file of the program's. */
  SimulatedFile(Machine machine, byte[] contents) {
    this(machine, contents.clone(), false, contents.length);
  }

  SimulatedFile(Machine machine, byte[] contents, boolean isSpill, long budgetBytes) {
    this.machine = machine;
    this.isSpill = isSpill;
    this.budgetBytes = budgetBytes;
    faults = machine.faults;
    bytes = contents;
    length = contents.length;
  }

  synchronized int length() {
    return length;
  }

  synchronized MemorySegment contents() {
    return MemorySegment.ofArray(Arrays.copyOf(bytes, length));
  }

  synchronized boolean isOpen() {
    return openChannels > 0;
  }

  synchronized FileChannel open() {
    openChannels++;
    return new Channel();
  }

  private synchronized int readAt(ByteBuffer target, int position) throws IOException {
    if (position >= length) {
      return -1;
    }
    int count = Math.min(target.remaining(), length - position);
    count = faults.strikes(Site.SHORT_READ) ? (count + 1) / 2 : count;
    int start = target.position();
    target.put(bytes, position, count);
    if (isSpill && count > 0 && faults.strikes(Site.CORRUPT_READ)) {
      target.put(start, (byte) ~target.get(start));
    }
    faults.failIo(Site.FILE_READ);
    return count;
  }

  private synchronized int writeAt(ByteBuffer source, int position) throws IOException {
    int count = source.remaining();
    machine.verdict.requireAtMost((long) position + count, budgetBytes, "The length of a file");
    if (position + count > length) {
      faults.failIo(Site.DISK_FULL);
    }
    count = faults.strikes(Site.SHORT_WRITE) ? (count + 1) / 2 : count;
    length = Math.max(length, position + count);
    bytes = length <= bytes.length ? bytes : Arrays.copyOf(bytes, 2 * length);
    if (faults.strikes(Site.FILE_WRITE)) {
      Arrays.fill(bytes, position, position + count, SimulatedMemory.JUNK);
      throw new IOException(Faults.message(Site.FILE_WRITE));
    }
    source.get(bytes, position, count);
    return count;
  }

  private final class Channel extends FileChannel {
    @Override
    public int read(ByteBuffer target, long position) throws IOException {
      enter(target, true);
      return readAt(target, (int) position);
    }

    @Override
    public int read(ByteBuffer target) {
      throw unused();
    }

    @Override
    public long read(ByteBuffer[] targets, int offset, int count) {
      throw unused();
    }

    @Override
    public int write(ByteBuffer source, long position) throws IOException {
      enter(source, false);
      return writeAt(source, (int) position);
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
      return write(source, length());
    }

    @Override
    public long write(ByteBuffer[] sources, int offset, int count) {
      throw unused();
    }

    private void enter(ByteBuffer buffer, boolean fills) throws IOException {
      faults.dawdle();
      // As with a real file, an interrupt closes the channel.
      begin();
      end(true);
      machine.verdict.require(isOpen(), "A file is used after it was closed");
      machine.useHost(null, MemorySegment.ofBuffer(buffer), fills, "File I/O");
    }

    @Override
    protected void implCloseChannel() throws IOException {
      synchronized (SimulatedFile.this) {
        openChannels--;
      }
      faults.failIo(Site.FILE_CLOSE);
    }

    @Override
    public long size() {
      return length();
    }

    @Override
    public long position() {
      throw unused();
    }

    @Override
    public FileChannel position(long position) {
      throw unused();
    }

    @Override
    public FileChannel truncate(long size) {
      throw unused();
    }

    @Override
    public void force(boolean metadata) {
      throw unused();
    }

    @Override
    public long transferTo(long position, long count, WritableByteChannel target) {
      throw unused();
    }

    @Override
    public long transferFrom(ReadableByteChannel source, long position, long count) {
      throw unused();
    }

    @Override
    public MappedByteBuffer map(MapMode mode, long position, long size) {
      throw unused();
    }

    @Override
    public FileLock lock(long position, long size, boolean shared) {
      throw unused();
    }

    @Override
    public FileLock tryLock(long position, long size, boolean shared) {
      throw unused();
    }
  }

  static AssertionError unused() {
    return new AssertionError("The runtime makes a file call that the simulation lacks");
  }
}
