package dev.headroom.it.simulation;

import dev.headroom.Copier;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.it.simulation.Faults.Site;
import dev.headroom.store.DiscardedException;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.Synchronization;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** One thread of a program: it takes steps, and judges what they throw. */
final class Actor {
  private static final int REMEMBERED_STEPS = 12;

  final Program program;
  final int index;
  final Verdict verdict;
  final TensorSteps tensors = new TensorSteps(this);
  final LeaseSteps leases = new LeaseSteps(this);
  final BufferSteps buffers = new BufferSteps(this);
  final PlanSteps plans = new PlanSteps(this);
  final FailureSteps failures = new FailureSteps(this);
  final PassSteps pass = new PassSteps(this);
  final ArraySteps arrays = new ArraySteps(this);
  final CacheSteps caches = new CacheSteps(this);
  final BlockPoolSteps blockPools = new BlockPoolSteps(this);
  final RegionSteps regions = new RegionSteps(this);

  /** The current step's own, so that what one step draws changes no other. */
  SplittableRandom random;

  /** The only device on which it holds leases, since no store sees a wait that crosses another. */
  Node node;

  /** The steps that have called the runtime on something. The others are empty. */
  final AtomicInteger operations = new AtomicInteger();

  final Map<Step, Long> operationsByStep = new EnumMap<>(Step.class);
  int emptySteps;

  private final Map<Node, List<SimulatedStream>> streams = new HashMap<>();
  private final Map<Node, List<Home>> homes = new HashMap<>();
  private final List<TensorModel> borrowed = new ArrayList<>();
  private final ArrayDeque<CompletableFuture<?>> futures = new ArrayDeque<>();
  private final ArrayDeque<Object[]> history = new ArrayDeque<>();
  private Step lastStep = Step.CREATE;
  private int lastSlot;
  private boolean staysOnSlot;
  private boolean isOperation;
  private boolean mayMeetDiscarded;
  private boolean mayMeetFailedKernel;

  /** A scope of this thread's, with its limits. */
  static final class Home {
    final Scope scope;
    final long limit;
    volatile long deviceLimit = Long.MAX_VALUE;

    Home(Node node, String name, long limit) {
      this.limit = limit;
      scope =
          limit == Long.MAX_VALUE
              ? node.runtime.newScope(name)
              : node.runtime.newScopeWithTotalLimit(name, new ByteSize(limit));
    }
  }

  /** What a thread can do, and how often it does in a program that has that step at all. */
  @SuppressWarnings("ImmutableEnumChecker") // The actions hold no state.
  enum Step {
    LEASE(24, actor -> actor.leases.onDevice()),
    HOST_LEASE(4, actor -> actor.leases.onHost()),
    RELEASE(3, actor -> actor.leases.releaseOne()),
    DECLARE_ORDER(1, actor -> actor.leases.declareOrder()),
    CREATE(6, actor -> actor.tensors.create()),
    CLOSE(2, actor -> actor.tensors.close()),
    RENAME(1, actor -> actor.tensors.rename()),
    COPY_IN(3, actor -> actor.tensors.copyIn()),
    COPY_OUT(2, actor -> actor.tensors.copyOut()),
    COPY_TENSOR(2, actor -> actor.tensors.copyBetween()),
    MOVE(7, actor -> actor.tensors.move()),
    MARK(3, actor -> actor.tensors.mark()),
    ALLOCATE(8, actor -> actor.buffers.allocate()),
    USE_BUFFER(6, actor -> actor.buffers.use()),
    FREE(8, actor -> actor.buffers.free()),
    SHARE(1, actor -> actor.buffers.share()),
    COPY_BUFFER(2, actor -> actor.buffers.copy()),
    BUDGET(1, Actor::changeBudget),
    SCOPE(1, Actor::changeScope),
    STREAM(2, Actor::changeStream),
    DEVICE(2, Actor::changeDevice),
    PLAN(4, actor -> actor.plans.plan()),
    DECLARED(3, actor -> actor.plans.declared()),
    ABANDON(1, actor -> actor.leases.abandon()),
    FAIL_KERNEL(1, actor -> actor.failures.failKernel()),
    UNSEEN_COPY_IN(1, actor -> actor.failures.copyInUnseen()),
    UNSEEN_COPY_OUT(1, actor -> actor.failures.copyOutUnseen()),
    FLUSH(3, actor -> actor.arrays.flush()),
    DISCARD(1, actor -> actor.arrays.discard()),
    TRUNCATE(1, actor -> actor.arrays.truncate()),
    ADOPT(1, actor -> actor.arrays.adopt(actor.tensors.ownSlot())),
    GROWABLE(2, actor -> actor.caches.create()),
    APPEND(5, actor -> actor.caches.append()),
    FORK(2, actor -> actor.caches.fork()),
    BLOCK_POOL(20, actor -> actor.blockPools.step()),
    REGION(30, actor -> actor.regions.step()),
    REPEAT(0, actor -> actor.pass.next());

    final int weight;
    private final Consumer<Actor> action;

    Step(int weight, Consumer<Actor> action) {
      this.weight = weight;
      this.action = action;
    }
  }

  Actor(Program program, int index) {
    this.program = program;
    this.index = index;
    verdict = program.verdict;
    random = new SplittableRandom(program.seed + index);
    node = program.nodes.getFirst();
    for (Node each : program.nodes) {
      streams.put(each, Arrays.asList(each.device.newStream(), each.device.newStream()));
      homes.put(each, Arrays.asList(newHome(each, 0), newHome(each, 1)));
    }
  }

  private Home newHome(Node on, int place) {
    return new Home(
        on,
        "scope " + index + "." + place,
        random.nextInt(6) == 0 && !program.repeats ? 60_000 : Long.MAX_VALUE);
  }

  /** Goes on until it has made so many operations in all. */
  void run(int wanted) {
    SplittableRandom seeds =
        new SplittableRandom(31 * program.seed + index + ((long) wanted << 32));
    while (operations.get() < wanted && program.goesOn()) {
      random = seeds.split();
      Step step = nextStep();
      note(step);
      isOperation = false;
      attemptPerhapsInterrupted(() -> step.action.accept(this));
      // Scratch memory counts as a tensor, as do regions and the blocks that have left a pool.
      node.checkLedgers(
          program.threads == 1 && !leases.holdsAny() && blockPools.isEmpty() && regions.isEmpty());
      lastStep = step;
      if (isOperation) {
        operations.incrementAndGet();
        operationsByStep.merge(step, 1L, Long::sum);
      } else {
        emptySteps++;
      }
    }
    leases.releaseAll();
    awaitFutures(0);
    failures.closeStreams(0);
  }

  /**
   * In a program that lingers, a lease is often followed by a move of its tensor, and that by a
   * step that changes the tensor while the move is under way. In any, a kernel that fails is often
   * followed by a lease that cannot know it yet.
   */
  private Step nextStep() {
    if (program.repeats && pass.isCalm()) {
      return Step.REPEAT;
    }
    staysOnSlot = (program.lingers || lastStep == Step.FAIL_KERNEL) && random.nextBoolean();
    if (staysOnSlot && lastStep == Step.FAIL_KERNEL) {
      return Step.LEASE;
    }
    if (staysOnSlot && lastStep == Step.MOVE) {
      return pick(program.upsets);
    }
    return followsLease() && random.nextInt(3) > 0 ? Step.MOVE : pick(program.menu);
  }

  /** Whether the step's next tensor is that of a lease in the step before. */
  boolean followsLease() {
    return staysOnSlot && lastStep == Step.LEASE;
  }

  /** The slot of a step's next tensor. Only its first may be that of the step before. */
  int slot() {
    lastSlot = staysOnSlot ? lastSlot : random.nextInt(Node.SLOTS);
    staysOnSlot = false;
    return lastSlot;
  }

  /** Counts the step, which is about to call the runtime, and notes on what. */
  void operate(Object... words) {
    isOperation = true;
    if (words.length > 0) {
      note(words);
    }
  }

  /** An interrupt may cancel calls that wait, and is still there afterwards. */
  void attemptPerhapsInterrupted(Runnable calls) {
    boolean interrupts = program.faults.strikes(Site.INTERRUPT);
    if (interrupts) {
      note("interrupted");
      Thread.currentThread().interrupt();
    }
    attempt(calls);
    verdict.require(Thread.interrupted() == interrupts, "An interrupt was lost, or made up");
  }

  /** Runs calls of the runtime, and returns false if they failed. */
  boolean attempt(Runnable calls) {
    try {
      calls.run();
      return true;
    } catch (RuntimeException e) {
      if (!(e instanceof CancellationException && Thread.currentThread().isInterrupted())) {
        judge(e, mayMeetDiscarded, mayMeetFailedKernel, leases.holdsAny());
      }
      note("threw", e);
      return false;
    } finally {
      letGoOfAll();
      mayMeetDiscarded = false;
      mayMeetFailedKernel = false;
    }
  }

  /** Fails the program unless the runtime's promises allow an exception. */
  private void judge(
      Throwable thrown, boolean discardable, boolean uncomputed, boolean holdsLeases) {
    for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
      String message = String.valueOf(cause.getMessage());
      if (cause instanceof OutOfBudgetException
          || message.contains(Faults.MARK)
          || (cause instanceof DiscardedException && discardable)
          || (cause instanceof DeviceException && uncomputed)
          || (message.contains("checksum") && program.faults.hits(Site.CORRUPT_READ) > 0)
          || (cause instanceof IllegalStateException && holdsLeases && message.contains("wait"))) {
        return;
      }
    }
    verdict.fail("Nothing explains " + thrown, thrown);
  }

  /** Judges a future whenever it ends, and returns one that tells whether it succeeded. */
  CompletableFuture<Boolean> follow(CompletableFuture<?> future, TensorModel model) {
    CompletableFuture<Boolean> succeeded =
        future.handle(
            (_, thrown) -> {
              if (thrown != null) {
                judge(thrown, model.wasDiscardable, model.metFailedKernel, false);
              }
              return thrown == null;
            });
    futures.add(succeeded);
    return succeeded;
  }

  void awaitFutures(int mostLeft) {
    while (futures.size() > mostLeft) {
      futures.remove().join();
    }
  }

  /** A tensor that stays open until the step ends, or null if the slot is empty or taken. */
  TensorModel borrow(Node on, int slot, boolean alone) {
    TensorModel model = on.slots.get(slot);
    if (model == null || !(alone ? model.tryTake() : model.tryShare())) {
      return null;
    }
    borrowed.add(model);
    return model;
  }

  TensorModel borrow(boolean alone) {
    return borrow(node, slot(), alone);
  }

  /** Notes that the step needs a tensor's contents. */
  void needs(TensorModel model) {
    mayMeetDiscarded |= model.wasDiscardable || (program.threads > 1 && program.discards);
    mayMeetFailedKernel |= model.metFailedKernel;
  }

  void letGoOfAll() {
    borrowed.forEach(TensorModel::letGo);
    borrowed.clear();
  }

  /** Keeps a borrowed tensor beyond the step. */
  void keep(TensorModel model) {
    borrowed.remove(model);
  }

  /** All of a tensor, a tile, a block, or any range. */
  TensorModel.Part partOf(TensorModel model) {
    int size = model.length();
    if (size > 0 && model.tensor.shape().rank() == 3 && random.nextInt(8) < program.blocksInEight) {
      return arrays.blockOf(model);
    }
    int kind = random.nextInt(8);
    if (kind < 5) {
      return model.whole();
    }
    int from = random.nextInt(size + 1) & (kind == 5 ? -4096 : kind == 6 ? -512 : -1);
    return model.part(
        from, kind == 5 ? Math.min(4096, size - from) : random.nextInt(size - from + 1));
  }

  SimulatedStream stream(Node on) {
    return pick(streams.get(on));
  }

  SimulatedStream firstStream() {
    return streams.get(node).getFirst();
  }

  SimulatedStream lastStream() {
    return streams.get(node).getLast();
  }

  Home homeOf(int slot) {
    return homes.get(node).get(slot % 2);
  }

  /** Waits for every stream, which reports the kernels that have failed. */
  void synchronizeAll() {
    try {
      program.group.synchronize();
    } catch (DeviceException e) {
      if (!program.failsKernels) {
        throw e;
      }
    }
  }

  Home home() {
    return pick(homes.get(node));
  }

  <T> T pick(List<T> list) {
    return list.get(random.nextInt(list.size()));
  }

  /** Copies between devices, with any options. */
  Copier copier(Synchronization synchronization) {
    CopyOptions options =
        CopyOptions.defaults()
            .withPeerAccess(random.nextInt(3) > 0)
            .withLargestChunk(new ByteSize(Node.pick(random, 4096, 1 << 20)))
            .withSynchronization(synchronization);
    return program.group.with(
        random.nextInt(4) == 0 ? options.withCodec(Plugins.LOSSLESS) : options);
  }

  private void changeBudget() {
    switch (random.nextInt(4)) {
      case 0 -> {
        operate("trim");
        node.runtime.pool().trim(new ByteSize(random.nextInt(50_000)));
      }
      case 1 -> {
        operate("collect");
        node.runtime.pool().collectIdle(Duration.ZERO);
      }
      default -> node.resize(this, Node.deviceBudget(random));
    }
  }

  private void changeScope() {
    int place = random.nextInt(2);
    Home home = homes.get(node).get(place);
    if (random.nextInt(4) > 0) {
      long limit = Node.pick(random, 20_000, 40_000, Long.MAX_VALUE, Long.MAX_VALUE);
      operate(limit);
      home.scope.setDeviceLimit(new ByteSize(limit));
      home.deviceLimit = limit;
    } else if (close(node, home)) {
      homes.get(node).set(place, newHome(node, place));
    }
  }

  /** False if another thread, or a lease, is using one of its tensors. */
  private boolean close(Node on, Home home) {
    Map<Integer, TensorModel> owned = new HashMap<>();
    for (int slot = 0; slot < Node.SLOTS; slot++) {
      TensorModel model = on.slots.get(slot);
      if (model != null && model.home.equals(home)) {
        if (borrow(on, slot, true) == null) {
          return false;
        }
        owned.put(slot, model);
      }
    }
    operate("closes");
    owned.values().forEach(this::keep);
    owned.keySet().forEach(slot -> on.slots.set(slot, null));
    owned.values().stream()
        .filter(model -> model.file != null)
        .forEach(model -> arrays.close(on, model));
    buffers.forget(home);
    plans.forget(home);
    blockPools.forget(home);
    regions.forget(home);
    if (random.nextBoolean()) {
      home.scope.close();
    } else {
      home.scope.abort(Duration.ZERO);
    }
    return true;
  }

  private void changeStream() {
    int place = random.nextInt(2);
    SimulatedStream stream = streams.get(node).get(place);
    switch (random.nextInt(4)) {
      case 0 -> {
        leases.releaseAll();
        streams.get(node).set(place, node.device.newStream());
        stream.close();
      }
      case 1 -> {
        operate("all");
        synchronizeAll();
      }
      default -> stream.synchronize();
    }
  }

  private void changeDevice() {
    leases.releaseAll();
    node = pick(program.nodes);
  }

  /** Goes on with the node to which its scopes have moved. */
  void follow(Node from, Node to) {
    streams.remove(from).forEach(SimulatedStream::close);
    streams.put(to, Arrays.asList(to.device.newStream(), to.device.newStream()));
    homes.put(to, homes.remove(from));
    node = node.equals(from) ? to : node;
  }

  void closeScopes() {
    homes.forEach((on, all) -> all.forEach(home -> close(on, home)));
  }

  void closeStreams() {
    streams.values().forEach(all -> all.forEach(SimulatedStream::close));
  }

  /** Remembers something for the report of a failure. */
  synchronized void note(Object... words) {
    if (history.size() == 2 * REMEMBERED_STEPS) {
      history.remove();
    }
    history.add(words);
  }

  @Override
  public synchronized String toString() {
    return history.stream()
        .map(words -> Arrays.deepToString(words).lines().findFirst().orElseThrow())
        .collect(
            Collectors.joining(
                "\n    ",
                "thread %d, after %d operations:\n    ".formatted(index, operations.get()),
                ""));
  }
}
