package dev.headroom.backend.opencl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.util.Arrays;
import org.jocl.CL;
import org.jocl.Pointer;
import org.jocl.Sizeof;
import org.jocl.cl_command_queue;
import org.jocl.cl_context;
import org.jocl.cl_device_id;
import org.jocl.cl_event;
import org.jocl.cl_kernel;
import org.jocl.cl_program;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class InteropTest extends DeviceFixture {
  @Test
  void ownKernelSeesSliceOfSliceFromItsFirstByte() {
    int step = (int) device.allocator().capabilities().alignment();
    DeviceMemory whole = device.allocator().allocate(4L * step);
    device.transfer().fill(stream, whole, 0, whole.byteSize(), (byte) 9);
    DeviceMemory inner;
    try (DeviceMemory outer = whole.slice(step, 3L * step)) {
      inner = outer.slice(step, 5);
    }
    String[] source = {
      "kernel void count(global char* x) { x[get_global_id(0)] = get_global_id(0); }"
    };
    cl_program program =
        CL.clCreateProgramWithSource(OpenCl.context(device), 1, source, null, null);
    CL.clBuildProgram(program, 0, null, null, null, null);
    cl_kernel kernel = CL.clCreateKernel(program, "count", null);
    try (Gate _ = new Gate(stream)) {
      CL.clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(OpenCl.buffer(inner)));
      CL.clEnqueueNDRangeKernel(
          OpenCl.queue(stream), kernel, 1, null, new long[] {5}, null, 0, null, null);
      inner.close();
    }

    byte[] expected = new byte[4 * step];
    Arrays.fill(expected, (byte) 9);
    System.arraycopy(new byte[] {0, 1, 2, 3, 4}, 0, expected, 2 * step, 5);
    assertThat(read(whole)).isEqualTo(expected);
    CL.clReleaseKernel(kernel);
    CL.clReleaseProgram(program);
  }

  @Test
  @Timeout(30)
  void adoptedContextAndQueueOutliveTheirWrappersWithNothingLeftBehind() {
    cl_device_id id = OpenCl.deviceId(device);
    cl_context context = CL.clCreateContext(null, 1, new cl_device_id[] {id}, null, null, null);
    cl_command_queue queue = newQueue(context, 0);
    int referencesBefore = references(context);

    try (Device adopted = OpenCl.adopt(context, id)) {
      assertThat(adopted.info()).isEqualTo(device.info());
      assertThat(OpenCl.context(adopted)).isEqualTo(context);
      DeviceStream own = OpenCl.adopt(adopted, queue);
      assertThat(OpenCl.queue(own)).isEqualTo(queue);
      DeviceStream other = adopted.newStream();
      DeviceEvent event = adopted.newEvent();
      DeviceMemory slice = adopted.allocator().allocate(1 << 16).slice(0, 1 << 15);
      var host = adopted.allocator().allocatePinned(1 << 15).segment();
      for (int i = 0; i < 20; i++) {
        adopted.transfer().fill(own, slice, 1, 9999, (byte) i);
        event.record(own);
        other.waitFor(event);
        adopted.transfer().download(other, slice, 0, host);
        other.synchronize();
      }
    }

    // Every event, queue and buffer holds its context, and the driver drops them on its own
    // threads.
    while (references(context) > referencesBefore) {
      if (Thread.interrupted()) {
        throw new AssertionError("Timed out with objects still alive in the context");
      }
      Thread.onSpinWait();
    }
    assertThat(references(context)).isEqualTo(referencesBefore);
    assertThat(CL.clFinish(queue)).isEqualTo(CL.CL_SUCCESS);
    CL.clReleaseCommandQueue(queue);
    CL.clReleaseContext(context);
  }

  @Test
  void outOfOrderQueueIsRefused() {
    cl_command_queue queue =
        newQueue(OpenCl.context(device), CL.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> OpenCl.adopt(device, queue))
        .withMessageContaining("out-of-order");
    CL.clReleaseCommandQueue(queue);
  }

  @Test
  void handlesOfAnotherContextAndNullHandlesAreRefused() {
    try (Device other = OpenCl.backend().open(0)) {
      cl_command_queue queue = OpenCl.queue(other.newStream());
      cl_event event = OpenCl.event(other.newEvent());
      assertThatIllegalArgumentException().isThrownBy(() -> OpenCl.adopt(device, queue));
      assertThatIllegalArgumentException().isThrownBy(() -> OpenCl.adopt(device, event));
      assertThatIllegalArgumentException().isThrownBy(() -> OpenCl.adopt(device, new cl_event()));
    }
  }

  @Test
  void adoptedEventHoldsAStreamAndRecordedEventUnwrapsToItsMarker() {
    DeviceEvent event = device.newEvent();
    assertThat(Completion.executionStatus(OpenCl.event(event))).isEqualTo(CL.CL_COMPLETE);
    try (Gate _ = new Gate(stream)) {
      event.record(stream);
      assertThat(event.isDone()).isFalse();
      assertThat(Completion.executionStatus(OpenCl.event(event))).isGreaterThan(CL.CL_COMPLETE);
    }
    CL.clWaitForEvents(1, new cl_event[] {OpenCl.event(event)});
    assertThat(event.isDone()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void failedWorkIsReportedByName(boolean joclExceptions) {
    cl_event failed = CL.clCreateUserEvent(OpenCl.context(device), null);
    CL.clSetUserEventStatus(failed, CL.CL_OUT_OF_RESOURCES);
    CL.setExceptionsEnabled(joclExceptions);
    DeviceEvent event = OpenCl.adopt(device, failed);
    CL.clReleaseEvent(failed);

    for (Runnable use :
        new Runnable[] {event::isDone, event::synchronize, () -> stream.waitFor(event)}) {
      assertThatThrownBy(use::run)
          .isInstanceOf(DeviceException.class)
          .hasMessageContaining("CL_OUT_OF_RESOURCES");
    }
  }

  @Test
  void closedObjectsDoNotUnwrap() {
    DeviceMemory slice = device.allocator().allocate(64).slice(0, 8);
    DeviceEvent event = device.newEvent();
    device.close();
    assertThatIllegalStateException().isThrownBy(() -> OpenCl.buffer(slice));
    assertThatIllegalStateException().isThrownBy(() -> OpenCl.event(event));
    assertThatIllegalStateException().isThrownBy(() -> OpenCl.queue(stream));
    assertThatIllegalStateException().isThrownBy(() -> OpenCl.context(device));
  }

  @SuppressWarnings("deprecation") // Its successor needs OpenCL 2.0.
  private cl_command_queue newQueue(cl_context context, long properties) {
    return CL.clCreateCommandQueue(context, OpenCl.deviceId(device), properties, null);
  }

  private static int references(cl_context context) {
    int[] count = new int[1];
    CL.clGetContextInfo(
        context, CL.CL_CONTEXT_REFERENCE_COUNT, Sizeof.cl_uint, Pointer.to(count), null);
    return count[0];
  }
}
