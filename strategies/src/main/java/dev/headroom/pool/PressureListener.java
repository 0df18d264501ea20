package dev.headroom.pool;

/** Hears that a pool is nearly full, so that a program can give up caches of its own. */
@FunctionalInterface
public interface PressureListener {
  /**
   * Called on the pool's own thread, with no lock held, at each check that finds the pressure above
   * the threshold. It may use the runtime. An exception is logged.
   *
   * @param level the {@link Pool#pressure()}
   */
  void onPressure(double level);
}
