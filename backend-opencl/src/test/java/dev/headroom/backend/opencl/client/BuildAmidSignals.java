package dev.headroom.backend.opencl.client;

import dev.headroom.api.Device;
import dev.headroom.backend.opencl.OpenCl;
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;
import org.jocl.CL;
import org.jocl.cl_platform_id;
import org.jocl.cl_program;

/**
 * Divides by zero and builds programs in a JVM of its own, while safepoints raise SIGSEGV in
 * compiled code. With an argument, it starts the drivers itself before Headroom does.
 */
public final class BuildAmidSignals {
  private static volatile boolean stopped;

  private BuildAmidSignals() {}

  public static void main(String[] arguments) {
    if (arguments.length > 0) {
      cl_platform_id[] platforms = new cl_platform_id[1];
      CL.clGetPlatformIDs(1, platforms, null);
      CL.clGetDeviceIDs(platforms[0], CL.CL_DEVICE_TYPE_ALL, 0, null, new int[1]);
    }
    try (Device device = OpenCl.backend().open(0)) {
      System.out.print("7 / 0 " + divide(7, 0) + ", builds");
      Thread.ofPlatform().daemon().start(BuildAmidSignals::spin);
      Thread.ofPlatform().daemon().start(BuildAmidSignals::stopAllThreadsOften);
      for (int i = 0; i < 3; i++) {
        String[] source = {"kernel void clear(global int *x) { x[0] = 0; }"};
        cl_program program =
            CL.clCreateProgramWithSource(OpenCl.context(device), 1, source, null, null);
        System.out.print(" " + CL.clBuildProgram(program, 0, null, null, null, null));
        CL.clReleaseProgram(program);
      }
      stopped = true;
    }
  }

  private static String divide(int dividend, int divisor) {
    try {
      return "is " + dividend / divisor;
    } catch (ArithmeticException e) {
      return "throws";
    }
  }

  private static void spin() {
    while (!stopped) {
      Thread.onSpinWait();
    }
  }

  private static void stopAllThreadsOften() {
    while (!stopped) {
      ManagementFactory.getThreadMXBean().findMonitorDeadlockedThreads();
      LockSupport.parkNanos(1_000_000);
    }
  }
}
