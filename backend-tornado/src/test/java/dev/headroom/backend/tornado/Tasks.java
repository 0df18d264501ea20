package dev.headroom.backend.tornado;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.Int8Array;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Tasks as a user writes them. */
public final class Tasks {
  private Tasks() {}

  /** The order of two runs shows in the result. */
  public static void tripleAndAdd(IntArray values, IntArray addends) {
    for (@Parallel int i = 0; i < values.getSize(); i++) {
      values.set(i, 3 * values.get(i) + addends.get(i));
    }
  }

  public static void count(IntArray values) {
    for (@Parallel int i = 0; i < values.getSize(); i++) {
      values.set(i, i);
    }
  }

  public static void widen(KernelContext work, Int8Array bytes, FloatArray floats) {
    floats.set(work.globalIdx, bytes.get(work.globalIdx));
  }

  public static void sum(IntArray values, @Reduce IntArray total) {
    for (@Parallel int i = 0; i < values.getSize(); i++) {
      total.set(0, total.get(0) + values.get(i));
    }
  }

  /** TornadoVM accepts it as a task, and then cannot generate code for it. */
  public static void allocate(IntArray values) {
    int[] scratch = new int[values.get(0)];
    scratch[values.get(1)] = 1;
    values.set(2, scratch[values.get(3)]);
  }
}
