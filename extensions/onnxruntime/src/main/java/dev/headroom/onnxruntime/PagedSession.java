package dev.headroom.onnxruntime;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxModelMetadata;
import ai.onnxruntime.OnnxTensorLike;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Lease;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.store.Region;
import dev.headroom.store.Store;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/** Takes the leases under which the engine opens, runs and closes. */
final class PagedSession implements OnnxSession {
  private static final System.Logger LOG = System.getLogger(PagedSession.class.getName());

  private final Store store;
  private final Region region;
  private final Provider provider;
  private final DeviceStream stream;
  private final OrtSession.SessionOptions options;
  private final RegionAllocator allocator;

  /** Runs share it, and closing takes it alone. */
  private final ReentrantReadWriteLock inUse = new ReentrantReadWriteLock();

  private @Nullable OrtSession session;
  private volatile @Nullable Description description;
  private boolean isReleased;

  /** Whether closing needs the region's contents, which may mean waiting, or a refusal. */
  private boolean readsWhenClosing;

  private record Description(
      Map<String, NodeInfo> inputs, Map<String, NodeInfo> outputs, OnnxModelMetadata metadata) {}

  private PagedSession(Store store, Region region) {
    this.store = store;
    this.region = region;
    provider = Provider.of(region.device());
    var _ = OrtEnvironment.getEnvironment();
    allocator = new RegionAllocator(region, provider);
    options = new OrtSession.SessionOptions();
    stream = region.device().newStream();
  }

  static OnnxSession open(Scope scope, String name, Path model, Options own) throws OrtException {
    Objects.requireNonNull(model, "model");
    Objects.requireNonNull(own, "options");
    return PlatformThread.call(
        () -> {
          Region region = scope.region(name);
          try {
            PagedSession paged = new PagedSession(scope.store(), region);
            paged.load(model, own);
            return paged;
          } catch (Throwable e) {
            region.close();
            throw e;
          }
        });
  }

  private void load(Path model, Options own) throws OrtException {
    inUse.writeLock().lock();
    try {
      region.attach(this::release);
      // A pattern lays the second run of a shape out differently, so what fitted might not again.
      options.setMemoryPatternOptimization(false);
      own.configure(options);
      options.addConfigEntry("session.use_env_allocators", "1");
      provider.add(options, own, stream);
      try (ModelFile file = ModelFile.prepare(model, provider, own)) {
        file.describe(options);
        while (description == null) {
          tryToCreate(file);
        }
      }
    } finally {
      inUse.writeLock().unlock();
    }
  }

  private void tryToCreate(ModelFile file) throws OrtException {
    try {
      OrtSession created =
          allocator.whileRegistered(
              () -> {
                try (var _ = store.lease(stream).update(region).acquire()) {
                  stream.synchronize();
                  session =
                      OrtEnvironment.getEnvironment()
                          .createSession(file.path().toString(), options);
                  readsWhenClosing = provider.readsWhenClosing() && file.mayHoldObjects();
                  return session;
                }
              });
      description =
          new Description(
              Collections.unmodifiableMap(created.getInputInfo()),
              Collections.unmodifiableMap(created.getOutputInfo()),
              created.getMetadata());
    } catch (OutOfBudgetException e) {
      // Weights that overflowed would stay on the host for good.
      if (!e.isRetriable() || session == null || !closeEngine()) {
        throw e;
      }
    }
  }

  @Override
  public Region region() {
    return region;
  }

  @Override
  public Map<String, NodeInfo> inputInfo() {
    return Objects.requireNonNull(description).inputs;
  }

  @Override
  public Map<String, NodeInfo> outputInfo() {
    return Objects.requireNonNull(description).outputs;
  }

  @Override
  public OnnxModelMetadata metadata() {
    return Objects.requireNonNull(description).metadata;
  }

  @Override
  public Outputs run(Map<String, ? extends OnnxTensorLike> inputs, Set<String> names)
      throws OrtException {
    Outputs outputs = new Outputs();
    try {
      return run(
          inputs,
          names,
          null,
          result -> {
            outputs.copy(result);
            return outputs;
          });
    } catch (Throwable e) {
      outputs.close();
      throw e;
    }
  }

  @Override
  public <T extends @Nullable Object> T run(
      Map<String, ? extends OnnxTensorLike> inputs,
      Set<String> outputs,
      OrtSession.@Nullable RunOptions given,
      Reader<T> reader)
      throws OrtException {
    Objects.requireNonNull(inputs, "inputs");
    Objects.requireNonNull(outputs, "outputs");
    Objects.requireNonNull(reader, "reader");
    return PlatformThread.<T>call(
        () -> {
          inUse.readLock().lock();
          try (RegionAllocator.Run run = allocator.startRun(given)) {
            OrtSession engine = session;
            if (engine == null) {
              throw new IllegalStateException("The %s is closed".formatted(this));
            }
            return this.<T>underLease(
                run,
                () -> {
                  try (OrtSession.Result result = engine.run(inputs, outputs, run.options())) {
                    return reader.read(result);
                  }
                });
          } finally {
            inUse.readLock().unlock();
          }
        });
  }

  private <T extends @Nullable Object> T underLease(RegionAllocator.Run run, EngineCall<T> call)
      throws OrtException {
    Lease lease = store.lease(stream).read(region).acquire();
    T value;
    try {
      provider.awaitContents(stream);
      value = call.call();
    } catch (Throwable failure) {
      try {
        lease.close();
      } catch (RuntimeException e) {
        if (run.wasStopped()) {
          throw e instanceof OutOfBudgetException shortage ? asLowerBound(shortage) : e;
        }
        failure.addSuppressed(e);
      }
      throw failure;
    }
    try {
      lease.close();
    } catch (OutOfBudgetException e) {
      // Only other runs were in its way, and memory on the host gave the same result.
      if (!e.isRetriable()) {
        throw e;
      }
    }
    return value;
  }

  private OutOfBudgetException asLowerBound(OutOfBudgetException shortage) {
    OutOfBudgetException.Builder stopped =
        shortage.restate(shortage.requestedBytes()).retriable(shortage.isRetriable());
    shortage.sufficientBytes().ifPresent(stopped::sufficientBytes);
    shortage.remedy().ifPresent(remedy -> stopped.remedy(remedy + " so far"));
    return stopped.build(
        "A run of the %s was stopped, as neither the device nor the host budget could hold it"
            .formatted(this));
  }

  @Override
  public void close() {
    release();
    region.close();
  }

  /** Frees all but the region. */
  private void release() {
    if (inUse.getReadHoldCount() > 0) {
      throw new IllegalStateException("The %s cannot be closed by its own run".formatted(this));
    }
    PlatformThread.run(
        () -> {
          inUse.writeLock().lock();
          try {
            if (!isReleased) {
              isReleased = true;
              if (closeEngine()) {
                options.close();
                allocator.close();
              }
              stream.close();
            }
          } finally {
            inUse.writeLock().unlock();
          }
        });
  }

  /** False if the engine had to be left as it is. */
  private boolean closeEngine() {
    OrtSession engine = session;
    session = null;
    if (engine == null) {
      return true;
    }
    boolean wasInterrupted = Thread.interrupted();
    try {
      while (true) {
        try (Lease lease = readsWhenClosing ? store.lease(stream).read(region).acquire() : null) {
          if (lease != null) {
            stream.synchronize();
          }
          engine.close();
          return true;
        } catch (CancellationException _) {
          // No one could close it later.
          wasInterrupted |= Thread.interrupted();
        }
      }
    } catch (OrtException | RuntimeException e) {
      LOG.log(System.Logger.Level.WARNING, "Could not free the engine of the " + this, e);
      return false;
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  @Override
  public String toString() {
    return "session in the " + region;
  }
}
