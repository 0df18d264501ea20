package dev.headroom.osgi;

import dev.headroom.Scope;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.osgi.Succession.Open;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;
import org.osgi.framework.Constants;
import org.osgi.service.cm.ConfigurationException;

/**
 * Keeps one configuration's scopes in the best runtime that can be had: the one that is configured,
 * else the last that worked, else one without a device.
 *
 * <p>Every change is handled on the thread that made it, so a bundle that leaves has not stopped
 * until its runtime is done with it, or the drain limit has passed. What is then still in use is
 * never freed under a running bundle; a thread finishes with it later.
 */
final class ConfiguredRuntime {
  private static final System.Logger LOG = System.getLogger(ConfiguredRuntime.class.getName());
  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);

  private final Bundle framework;
  private final String pid;
  private final Catalogs catalogs;
  private final Succession succession;
  private final Consumers consumers = new Consumers();
  private final Services services;
  private final DefaultDeviceBudget defaultBudget = new DefaultDeviceBudget();

  /** What is configured; null if nothing is. */
  private volatile @Nullable Settings wanted;

  /** What worked last, or else what was first asked for. */
  private volatile Settings effective = Settings.DEFAULTS;

  private boolean hasWorked;

  /** Why the configuration that is being put into effect failed, unless it lacks a provider. */
  private @Nullable Throwable refusal;

  /** The identities of recipes that could not hold the tensors, until the configuration changes. */
  private final Set<Object> tooSmall = new HashSet<>();

  private final Set<String> reported = new HashSet<>();

  /** The names of the providers that have left the last runtime with a device. */
  private List<String> departed = List.of();

  private boolean configuring;
  private boolean settling;
  private boolean unsettled;
  private boolean catchingUp;
  private boolean closed;

  ConfiguredRuntime(BundleContext context, String pid, Catalogs catalogs) {
    framework = context.getBundle(Constants.SYSTEM_BUNDLE_ID);
    this.pid = pid;
    this.catalogs = catalogs;
    succession = new Succession(pid);
    services = new Services(context, consumers, this::newScope);
  }

  /**
   * Puts a configuration into effect, or keeps it until the provider that it lacks arrives.
   *
   * @throws ConfigurationException if it is wrong, or cannot be opened or hold the tensors
   */
  synchronized void configure(Map<String, ?> properties) throws ConfigurationException {
    reported.clear();
    tooSmall.clear();
    departed = List.of();
    configuring = true;
    try {
      Settings settings = Settings.parse(properties);
      wanted = settings;
      effective = hasWorked ? effective : settings;
      settle();
    } catch (BadSettingException e) {
      report(e, "This change is ignored");
      refusal = e;
    } finally {
      configuring = false;
    }
    Throwable cause = refusal;
    // Its stack would keep a provider's class loader alive.
    refusal = null;
    if (cause != null) {
      throw new ConfigurationException(
          cause instanceof BadSettingException bad ? bad.key : null, explain(cause), cause);
    }
  }

  synchronized void unconfigure() {
    wanted = null;
    hasWorked = false;
    settle();
  }

  synchronized void providersChanged() {
    settle();
  }

  void bundleStopped(Bundle bundle) {
    consumers.release(bundle, drainLimit());
    if (wanted == null) {
      providersChanged();
    }
  }

  /** Frees everything, or as much as is not in use; the rest follows once it is not. */
  synchronized void close() {
    closed = true;
    services.withdrawBoth();
    long start = System.nanoTime();
    while (!tryToClose()) {
      if (Duration.ofNanos(System.nanoTime() - start).compareTo(drainLimit()) >= 0) {
        LOG.log(Level.WARNING, pid + ": the device stays open until leases and buffers are closed");
        succession.outliveEveryBundle();
        repeatUntil(this::tryToClose);
        return;
      }
      LockSupport.parkNanos(POLL_INTERVAL.toNanos());
    }
  }

  private boolean tryToClose() {
    consumers.releaseIdle();
    if (consumers.haveScopes()) {
      return false;
    }
    succession.closeAll();
    return true;
  }

  // A consumer that is told of one change may make the next.
  private void settle() {
    unsettled = true;
    if (settling) {
      return;
    }
    settling = true;
    try {
      while (unsettled && !closed) {
        unsettled = false;
        chooseRuntime();
        if (!succession.catchUp() && !catchingUp) {
          catchingUp = true;
          repeatUntil(this::hasCaughtUp);
        }
      }
    } finally {
      settling = false;
    }
  }

  private synchronized boolean hasCaughtUp() {
    if (!closed && succession.mayGetFree()) {
      settle();
    }
    catchingUp = !closed && !succession.catchUp();
    return !catchingUp;
  }

  private void chooseRuntime() {
    Settings settings = wanted;
    if (settings == null) {
      services.withdrawBoth();
      if (consumers.haveScopes()) {
        goWithoutDevice();
      } else {
        succession.closeAll();
      }
      return;
    }
    if (!tryToRun(settings)
        && !runsOnDevice()
        && (effective.equals(settings) || !tryToRun(effective))) {
      goWithoutDevice();
    }
    Open current = succession.current();
    if (current != null && !closed) {
      String name = effective.get(Settings.Key.NAME).orElse(defaultName());
      services.offerScopes(name);
      if (runsOnDevice() && !closed) {
        services.offerRuntime(name, current.runtime());
      }
    }
  }

  private boolean runsOnDevice() {
    Open current = succession.current();
    return current != null && current.recipe().hasDevice && isSound(current);
  }

  private boolean isSound(Open current) {
    return current.recipe().isWhole() && !succession.isStranded();
  }

  private boolean tryToRun(Settings settings) {
    Recipe recipe = null;
    try {
      recipe = Recipe.of(settings, catalogs);
      Open current = succession.current();
      if (current != null && runsOnDevice() && current.recipe().identity.equals(recipe.identity)) {
        if (!settings.deviceBudget().equals(effective.deviceBudget())) {
          settings.deviceBudget().ifPresent(current.runtime().pool()::setBudget);
        }
      } else if (runsOnDevice() && tooSmall.contains(recipe.identity)) {
        return false;
      } else {
        replaceWith(recipe);
      }
      effective = settings;
      hasWorked = true;
      return true;
    } catch (RuntimeException | LinkageError e) {
      if (recipe != null || e instanceof BadSettingException) {
        refuse(settings, e);
      }
      if (recipe == null && !configuring && settings.equals(effective) && noteDeparture()) {
        return false;
      }
      report(
          e,
          runsOnDevice()
              ? "The runtime goes on as it was"
              : "Meanwhile scopes keep their tensors, but have no device");
      return false;
    }
  }

  /** Stopping a provider's bundle is no fault. False unless the last runtime has lost one. */
  private boolean noteDeparture() {
    Open current = succession.current();
    if (current != null && current.recipe().hasDevice) {
      departed = current.recipe().departed();
    }
    if (departed.isEmpty()) {
      return false;
    }
    logOnce(
        Level.INFO,
        "Scopes keep their tensors without a device until %s is back"
            .formatted(String.join(" and ", departed)));
    return true;
  }

  private void refuse(Settings settings, Throwable cause) {
    if (configuring && refusal == null && settings.equals(wanted)) {
      refusal = cause;
    }
  }

  private void replaceWith(Recipe recipe) {
    // Opened first, so that consumers hear nothing of a configuration that cannot work.
    Open next = new Open(recipe);
    services.withdrawRuntime();
    tooSmall.add(recipe.identity);
    succession.moveTo(next, drainLimit());
    tooSmall.remove(recipe.identity);
    if (recipe.settings.get(Settings.Key.DEVICE_BUDGET).isEmpty()) {
      defaultBudget.restore(next.runtime(), recipe.settings);
    }
    if (recipe.settings.equals(wanted)) {
      reported.clear();
    }
    LOG.log(Level.DEBUG, () -> pid + " runs on " + next.runtime().device().info());
  }

  private void goWithoutDevice() {
    services.withdrawRuntime();
    Throwable failure = null;
    // The wanted budgets first, since raising them is how a user makes room.
    Settings first = Objects.requireNonNullElse(wanted, effective);
    Set<Object> tried = new HashSet<>();
    for (Settings settings : List.of(first, effective)) {
      try {
        Recipe recipe = Recipe.withoutDevice(settings, catalogs);
        if (!tried.add(recipe.identity)) {
          continue;
        }
        if (!waitsIn(recipe)) {
          succession.moveTo(new Open(recipe), drainLimit());
        }
        if (failure != null) {
          report(failure, "The earlier budgets and spill folder stay");
        }
        return;
      } catch (RuntimeException | LinkageError e) {
        refuse(settings, e);
        failure = failure != null ? failure : e;
        if (waitsWithoutDevice()) {
          break;
        }
      }
    }
    stayPut(Objects.requireNonNull(failure));
  }

  private boolean waitsIn(Recipe recipe) {
    Open current = succession.current();
    return current != null
        && waitsWithoutDevice()
        && current.recipe().identity.equals(recipe.identity);
  }

  private boolean waitsWithoutDevice() {
    Open current = succession.current();
    return current != null && !current.recipe().hasDevice && isSound(current);
  }

  private void stayPut(Throwable failure) {
    if (succession.current() == null) {
      report(failure, "No scopes are offered");
    } else if (waitsWithoutDevice()) {
      report(failure, "The runtime goes on as it was");
    } else {
      String consequence =
          "The tensors stay in the old runtime, where they can be read, and move once "
              + (failure instanceof OutOfBudgetException
                  ? "a backend is there, host-budget or disk-budget is raised, or enough are closed"
                  : "that is put right");
      succession.strand(
          "The runtime takes no new work on its device. %s. %s"
              .formatted(explain(failure), consequence),
          failure);
      report(failure, consequence);
    }
  }

  private Scope newScope(String name) {
    return succession.withCurrent(
        runtime ->
            effective
                .scopeLimit()
                .map(limit -> runtime.newScopeWithTotalLimit(name, limit))
                .orElseGet(() -> runtime.newScope(name)));
  }

  private Duration drainLimit() {
    return Objects.requireNonNullElse(wanted, effective).drainLimit();
  }

  /** A factory configuration is called what follows the tilde in its PID. */
  private String defaultName() {
    return pid.equals(Runtimes.PID) ? "default" : pid.substring(pid.indexOf('~') + 1);
  }

  private static String explain(Throwable problem) {
    boolean explained =
        problem instanceof HeadroomException || problem instanceof IllegalArgumentException;
    return explained ? String.valueOf(problem.getMessage()) : problem.toString();
  }

  private void report(Throwable problem, String consequence) {
    logOnce(configuring ? Level.ERROR : Level.WARNING, explain(problem) + ". " + consequence);
  }

  private void logOnce(Level level, String text) {
    if (reported.add(text)) {
      LOG.log(framework.getState() == Bundle.STOPPING ? Level.DEBUG : level, pid + ": " + text);
    }
  }

  private static void repeatUntil(BooleanSupplier done) {
    Thread.ofPlatform()
        .name("headroom-osgi")
        .daemon()
        .start(
            () -> {
              do {
                LockSupport.parkNanos(POLL_INTERVAL.toNanos());
              } while (!done.getAsBoolean());
            });
  }
}
