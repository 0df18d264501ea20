package dev.headroom.telemetry.internal;

import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Threshold;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/** The Flight Recorder events. Used only once {@link Flight#isStarted()}. */
final class FlightEvents {
  private FlightEvents() {}

  @Category("Headroom")
  @StackTrace(false)
  abstract static class Base extends Event {
    @Label("Device")
    @Nullable String device;

    final void commitFor(String deviceName) {
      device = deviceName;
      commit();
    }
  }

  @Name("dev.headroom.Reservation")
  @Label("Reservation")
  @Description("What counts against a tier's budget has changed")
  static final class Reservation extends Base {
    @Label("Tier")
    @Nullable String tier;

    @Label("Reserved")
    @DataAmount
    long reservedBytes;
  }

  @Name("dev.headroom.Lease")
  @Label("Lease")
  @Description("Acquiring a lease")
  @Threshold("1 ms")
  @StackTrace(true)
  static final class Acquisition extends Base implements Recorder.Acquiring {
    @Label("Lease")
    @Nullable String lease;

    @Label("Size")
    @DataAmount
    long bytes;

    @Label("Misses")
    int misses;

    @Override
    public void granted(Object description, long byteSize, int missCount) {
      end();
      if (shouldCommit()) {
        lease = description.toString();
        bytes = byteSize;
        misses = missCount;
        commit();
      }
    }
  }

  abstract static class OfTensor extends Base {
    @Label("Scope")
    @Nullable String scope;

    @Label("Tensor")
    @Nullable String tensor;

    @Label("Size")
    @DataAmount
    long bytes;

    final void commitFor(String deviceName, Subject subject, long byteSize) {
      scope = subject.scope();
      tensor = subject.tensor();
      bytes = byteSize;
      commitFor(deviceName);
    }
  }

  @Name("dev.headroom.Transfer")
  @Label("Transfer")
  @Description("An upload or download was enqueued, or a read or write has ended")
  static final class Movement extends OfTensor {
    @Label("Route")
    @Nullable String route;
  }

  @Name("dev.headroom.Eviction")
  @Label("Eviction")
  static final class Eviction extends OfTensor {
    @Label("Tier")
    @Nullable String tier;
  }

  @Name("dev.headroom.Stall")
  @Label("Stall")
  @Description("The thread has been blocked until now")
  @StackTrace(true)
  static final class Stall extends Base {
    @Label("Cause")
    @Nullable String cause;

    @Label("Blocked")
    @Timespan
    long blocked;
  }

  @Name("dev.headroom.Trouble")
  @Label("Trouble")
  @Description("A refused request, a leak or corrupted memory")
  @StackTrace(true)
  static final class Problem extends Base {
    @Label("Kind")
    @Nullable String kind;

    @Label("Text")
    @Nullable String text;
  }

  @Name("dev.headroom.Mark")
  @Label("Mark")
  static final class Mark extends Base {
    @Label("Label")
    @Nullable String label;
  }

  static void reserved(String device, Enum<?> tier, long bytes) {
    Reservation event = new Reservation();
    if (event.isEnabled()) {
      event.tier = tier.name();
      event.reservedBytes = bytes;
      event.commitFor(device);
    }
  }

  static Recorder.@Nullable Acquiring acquiring(String device) {
    Acquisition event = new Acquisition();
    if (!event.isEnabled()) {
      return null;
    }
    event.device = device;
    event.begin();
    return event;
  }

  static void transferred(String device, Enum<?> route, Subject subject, long bytes) {
    Movement event = new Movement();
    if (event.isEnabled()) {
      event.route = route.name();
      event.commitFor(device, subject, bytes);
    }
  }

  static void evicted(String device, Enum<?> tier, Subject subject, long bytes) {
    Eviction event = new Eviction();
    if (event.isEnabled()) {
      event.tier = tier.name();
      event.commitFor(device, subject, bytes);
    }
  }

  static void waited(String device, Enum<?> cause, long nanos) {
    Stall event = new Stall();
    if (event.isEnabled()) {
      event.cause = cause.name();
      event.blocked = nanos;
      event.commitFor(device);
    }
  }

  static void noticed(String device, Enum<?> trouble, String text) {
    Problem event = new Problem();
    if (event.isEnabled()) {
      event.kind = trouble.name();
      event.text = text;
      event.commitFor(device);
    }
  }

  static void marked(String device, String label) {
    Mark event = new Mark();
    if (event.isEnabled()) {
      event.label = label;
      event.commitFor(device);
    }
  }
}
