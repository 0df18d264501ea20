package dev.headroom.store.internal;

import dev.headroom.store.Region;
import dev.headroom.telemetry.internal.DeferredLog;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;

/**
 * A region's calls as C functions. An exception that reached native code would end the JVM, so none
 * leaves them.
 */
final class RegionFunctions {
  private static final System.Logger LOG = DeferredLog.of(RegionFunctions.class);

  final MemorySegment allocate;
  final MemorySegment free;

  RegionFunctions(Region region) {
    // A function keeps its target alive, so a strong reference would keep both for ever. An open
    // region is reachable from its scope.
    Target target = new Target(new WeakReference<>(region));
    Arena arena = Arena.ofAuto();
    allocate =
        function(
            target,
            "allocate",
            FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG),
            arena);
    free = function(target, "free", FunctionDescriptor.ofVoid(ValueLayout.JAVA_LONG), arena);
  }

  @SuppressWarnings("restricted")
  private static MemorySegment function(
      Target target, String name, FunctionDescriptor type, Arena arena) {
    try {
      MethodHandle call = MethodHandles.lookup().bind(target, name, type.toMethodType());
      return Linker.nativeLinker().upcallStub(call, type, arena);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(name, e);
    }
  }

  @SuppressWarnings("unused") // Native code calls it.
  private record Target(WeakReference<Region> region) {
    long allocate(long byteSize) {
      try {
        Region open = region.get();
        return open == null ? 0 : open.allocateOrOverflow(byteSize);
      } catch (Throwable e) {
        log(e);
        return 0;
      }
    }

    void free(long address) {
      try {
        Region open = region.get();
        if (open != null) {
          open.free(address);
        }
      } catch (Throwable e) {
        log(e);
      }
    }

    private static void log(Throwable failure) {
      try {
        LOG.log(System.Logger.Level.WARNING, "A library's call of a region failed", failure);
      } catch (Throwable _) {
        // The heap or the stack is exhausted.
      }
    }
  }
}
