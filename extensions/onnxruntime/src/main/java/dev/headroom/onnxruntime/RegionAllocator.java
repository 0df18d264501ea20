package dev.headroom.onnxruntime;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.store.Region;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A region as an {@code OrtAllocator}. The engine does not check for null, and no exception may
 * reach it, so a run that no budget can hold is stopped, and served meanwhile by a {@link
 * LastResort}. What that refuses too becomes a {@link BadAlloc}.
 */
final class RegionAllocator implements AutoCloseable {
  private static final System.Logger LOG = System.getLogger(RegionAllocator.class.getName());

  /** The environment takes one allocator for each kind of memory, so sessions open in turn. */
  private static final ReentrantLock ENVIRONMENT = new ReentrantLock();

  /** A version, then Alloc, Free and Info. */
  private static final int STRUCT_WORDS = 4;

  private final Region region;
  private final Provider provider;
  private final LastResort lastResort;
  private final Set<Run> runs = ConcurrentHashMap.newKeySet();

  @SuppressWarnings("MustBeClosedChecker") // It closes with the allocator.
  private final Arena arena = Arena.ofShared();

  private volatile long infoAddress;
  private volatile boolean mayRefuse;

  RegionAllocator(Region region, Provider provider) {
    this.region = region;
    this.provider = provider;
    lastResort = new LastResort(provider == Provider.CPU ? null : region.device().allocator());
  }

  /** Has the session that a call creates allocate from the region. */
  <T> T whileRegistered(EngineCall<T> create) throws OrtException {
    OrtApi api = new OrtApi(arena);
    MemorySegment info =
        api.memoryInfo(provider.memoryName, provider.deviceId(region.device()), arena);
    infoAddress = info.address();
    MemorySegment struct = arena.allocate(ADDRESS, STRUCT_WORDS);
    struct.set(JAVA_INT, 0, OrtApi.VERSION);
    MemorySegment allocate = function("allocate", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    MemorySegment checked = BadAlloc.insteadOfNull(allocate, arena);
    // The CPU's operators allocate inside parallel loops too, which an exception would tear down.
    mayRefuse = provider == Provider.CUDA && checked.address() != allocate.address();
    struct.setAtIndex(ADDRESS, 1, checked);
    struct.setAtIndex(ADDRESS, 2, function("free", FunctionDescriptor.ofVoid(JAVA_LONG)));
    struct.setAtIndex(ADDRESS, 3, function("info", FunctionDescriptor.of(JAVA_LONG)));
    ENVIRONMENT.lock();
    try {
      return api.withAllocator(struct, info, create);
    } finally {
      ENVIRONMENT.unlock();
    }
  }

  /** A method as a C function that first takes the struct. */
  private MemorySegment function(String name, FunctionDescriptor type) {
    try {
      MethodHandle method = MethodHandles.lookup().bind(this, name, type.toMethodType());
      return Linker.nativeLinker()
          .upcallStub(
              MethodHandles.dropArguments(method, 0, long.class),
              type.insertArgumentLayouts(0, JAVA_LONG),
              arena);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(name, e);
    }
  }

  long allocate(long byteSize) {
    try {
      long address = region.allocateOrOverflow(byteSize);
      if (address != 0) {
        return address;
      }
      stopRuns();
      return mayRefuse ? 0 : lastResort.allocate(byteSize);
    } catch (Throwable e) {
      log(e);
      return 0;
    }
  }

  void free(long address) {
    try {
      if (!lastResort.free(address)) {
        region.free(address);
      }
    } catch (Throwable e) {
      log(e);
    }
  }

  long info() {
    return infoAddress;
  }

  private void log(Throwable failure) {
    try {
      LOG.log(
          System.Logger.Level.ERROR,
          "ONNX Runtime's call of the %s failed".formatted(region),
          failure);
    } catch (Throwable _) {
      // The heap or the stack is exhausted.
    }
  }

  /** Stops this thread's run, or all of them for one of the engine's own threads. */
  private void stopRuns() throws OrtException {
    List<Run> own = runs.stream().filter(run -> run.thread == Thread.currentThread()).toList();
    for (Run run : own.isEmpty() ? runs : own) {
      run.stop();
    }
  }

  Run startRun(OrtSession.@Nullable RunOptions given) throws OrtException {
    Run run = new Run(given);
    runs.add(run);
    return run;
  }

  /** A run that can be stopped before its next operator. */
  final class Run implements AutoCloseable {
    private final Thread thread = Thread.currentThread();
    private final OrtSession.RunOptions options;
    private final boolean ownsOptions;
    private boolean isStopped;
    private boolean isOver;

    private Run(OrtSession.@Nullable RunOptions given) throws OrtException {
      ownsOptions = given == null;
      options = given != null ? given : new OrtSession.RunOptions();
    }

    OrtSession.RunOptions options() {
      return options;
    }

    synchronized boolean wasStopped() {
      return isStopped;
    }

    private synchronized void stop() throws OrtException {
      if (!isOver) {
        isStopped = true;
        options.setTerminate(true);
      }
    }

    @Override
    public synchronized void close() throws OrtException {
      isOver = true;
      runs.remove(this);
      if (ownsOptions) {
        options.close();
      } else if (isStopped) {
        options.setTerminate(false);
      }
    }
  }

  /** The engine must be closed. */
  @Override
  public void close() {
    arena.close();
  }
}
