package dev.headroom.it.simulation;

import static org.jetbrains.lincheck.datastructures.ManagedStrategyGuaranteeKt.forClasses;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jetbrains.kotlinx.lincheck.execution.ExecutionScenario;
import org.jetbrains.lincheck.datastructures.ModelCheckingOptions;
import org.jetbrains.lincheck.datastructures.Options;
import org.jetbrains.lincheck.datastructures.StressOptions;

/**
 * Has Lincheck compare a class's operations with a sequential specification. The quick run takes
 * the races that a test names, and a long one adds random ones.
 */
final class Races {
  /** The property that asks for a long run, and multiplies its random scenarios. */
  static final String LONG_RUN = "headroom.races";

  /** Lincheck numbers the part before a race 0, its threads from 1, and then the part after. */
  static final int THREAD_IDS = 5;

  private static final int EFFORT = Integer.getInteger(LONG_RUN, 0);

  /**
   * Parts of the names of classes that are taken in one step, since Lincheck's time grows with the
   * square of the objects that it follows. They must never wait for a thread. Hash tables have to
   * be here: in code that it follows every identity hash is 0, so earlier keys would not be found.
   */
  private static final List<String> ALWAYS_ATOMIC =
      List.of(
          "HashMap",
          "HashSet",
          "TreeMap",
          "java.util.stream.",
          ".caffeine.",
          "Census",
          "Leaks",
          "Recorder",
          "OutOfBudgetException",
          "ByteSize",
          ".Simulated",
          "RaceTrack",
          "Verdict");

  private final Class<?> operations;
  private final Class<?> specification;
  private final List<ExecutionScenario> named = new ArrayList<>();
  private final List<String> atomic = new ArrayList<>(ALWAYS_ATOMIC);

  /** An operation's name and arguments. */
  record Call(String name, List<Object> arguments) {}

  Races(Class<?> operations, Class<?> specification) {
    this.operations = operations;
    this.specification = specification;
  }

  static Call call(String name, Object... arguments) {
    return new Call(name, List.of(arguments));
  }

  /** Takes more classes in one step. */
  Races withAtomic(String... partsOfNames) {
    atomic.addAll(List.of(partsOfNames));
    return this;
  }

  /** Adds a race of the first thread's call with the second's calls, and one to make afterwards. */
  Races race(Call first, List<Call> second, Call afterwards) {
    named.add(
        new ExecutionScenario(
            List.of(),
            List.of(actors(List.of(first)), actors(second)),
            actors(List.of(afterwards)),
            null));
    return this;
  }

  private List<org.jetbrains.kotlinx.lincheck.Actor> actors(List<Call> calls) {
    return calls.stream()
        .map(call -> new org.jetbrains.kotlinx.lincheck.Actor(method(call.name), call.arguments))
        .toList();
  }

  private Method method(String name) {
    return Arrays.stream(operations.getMethods())
        .filter(method -> method.getName().equals(name))
        .findAny()
        .orElseThrow();
  }

  /** Tries so many interleavings of each race, or more in a long run. */
  void checkModel(int interleavings) {
    Map<String, Boolean> known = new ConcurrentHashMap<>();
    ModelCheckingOptions options =
        new ModelCheckingOptions()
            .iterations(4 * EFFORT)
            .invocationsPerIteration(EFFORT == 0 ? interleavings : 3 * interleavings)
            .threads(2)
            .actorsPerThread(2)
            // It takes a long loop for a hang. A lane's lock spins a hundred times, and these two
            // walk thousands of size classes.
            .loopBound(300)
            .addGuarantee(
                forClasses("dev.headroom.pool.internal.Lane")
                    .methods("flushCaches", "unusedSpans")
                    .treatAsAtomic())
            .addGuarantee(
                forClasses(name -> name.contains("LincheckTest"))
                    .methods("finish", "launch")
                    .ignore())
            .addGuarantee(
                forClasses(
                        name ->
                            known.computeIfAbsent(
                                name, _ -> atomic.stream().anyMatch(name::contains)))
                    .allMethods()
                    .treatAsAtomic());
    check(options);
  }

  /** Runs races on real threads, since model checking assumes sequential consistency. */
  void checkOnRealThreads() {
    check(
        new StressOptions()
            .iterations(8 * EFFORT)
            .invocationsPerIteration(40)
            .threads(3)
            .actorsPerThread(4));
  }

  private void check(Options<?, ?> options) {
    named.forEach(options::addCustomScenario);
    options
        .actorsBefore(2)
        .actorsAfter(1)
        .minimizeFailedScenario(false)
        .sequentialSpecification(specification)
        .check(operations);
  }
}
