package dev.headroom.it.product;

import dev.headroom.Headroom;
import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Counts a backend's allocations itself, so that a budget is checked apart from the runtime's
 * books.
 */
final class CountingDevice {
  private final Device real;
  private final List<DeviceMemory> allocations = new ArrayList<>();
  private long peakBytes;

  CountingDevice(Device real) {
    this.real = real;
  }

  synchronized long peakBytes() {
    return peakBytes;
  }

  /**
   * Asks each allocation whether it is still open, since a wrapper would not pass the backend's
   * checks.
   */
  synchronized long liveBytes() {
    allocations.removeIf(
        memory -> {
          try {
            memory.slice(0, 0).close();
            return false;
          } catch (IllegalStateException closed) {
            return true;
          }
        });
    return allocations.stream()
        .mapToLong(memory -> real.allocator().roundedSize(memory.byteSize()))
        .sum();
  }

  private synchronized Object count(Object result) {
    if (result instanceof DeviceMemory memory) {
      allocations.add(memory);
      peakBytes = Math.max(peakBytes, liveBytes());
    }
    return result;
  }

  /** The device, with every allocation counted. */
  Device device() {
    Allocator allocator = forward(Allocator.class, real.allocator(), this::count);
    return forward(Device.class, real, result -> result instanceof Allocator ? allocator : result);
  }

  /** The runtime, but showing the real device, which is what an interop class needs. */
  Headroom unwrapping(Headroom headroom) {
    return forward(Headroom.class, headroom, result -> result instanceof Device ? real : result);
  }

  private static <T> T forward(Class<T> type, T target, UnaryOperator<Object> onResult) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (_, method, arguments) -> {
              try {
                return onResult.apply(method.invoke(target, arguments));
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }
}
