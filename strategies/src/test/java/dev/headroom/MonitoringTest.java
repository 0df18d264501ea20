package dev.headroom;

import static dev.headroom.Workloads.MIB;
import static dev.headroom.Workloads.runtime;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.store.StoreStatistics;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import javax.management.openmbean.CompositeData;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class MonitoringTest {
  @Test
  void flightRecorderEventsAreReadBackAndAddUp(@TempDir Path folder) throws IOException {
    Headroom headroom = runtime(MIB).open();
    Path file = folder.resolve("run.jfr");
    try (Recording recording = new Recording()) {
      recording.enable("dev.headroom.Lease").withoutThreshold();
      recording.start();
      try (headroom) {
        headroom.diagnostics().mark("step 0");
        Workloads.mixed(headroom, 1);
        Scope scope = headroom.newScope("greedy");
        DeviceStream stream = headroom.device().newStream();
        assertThatThrownBy(() -> scope.buffer(2 * MIB, stream))
            .isInstanceOf(OutOfBudgetException.class);
      }
      recording.dump(file);
    }
    Map<String, List<RecordedEvent>> events =
        RecordingFile.readAllEvents(file).stream()
            .collect(
                Collectors.groupingBy(
                    event -> event.getEventType().getName().replace("dev.headroom.", "")));

    StoreStatistics store = headroom.store().statistics();
    assertThat(
            events.get("Transfer").stream()
                .filter(event -> event.getString("route").equals("UPLOAD"))
                .mapToLong(event -> event.getLong("bytes"))
                .sum())
        .isEqualTo(store.bytesToDevice());
    assertThat(events.get("Eviction"))
        .filteredOn(event -> event.getString("tier").equals("DEVICE"))
        .hasSize((int) store.device().evictions())
        .allMatch(
            event ->
                event.getString("scope").equals("work")
                    && event.getString("device").equals("host:0"));
    assertThat(events.get("Lease").stream().mapToLong(event -> event.getInt("misses")).sum())
        .isEqualTo(store.device().misses());
    assertThat(
            events.get("Stall").stream()
                .filter(event -> event.getString("cause").equals("LOADING"))
                .map(event -> event.getDuration("blocked"))
                .reduce(Duration::plus))
        .hasValue(store.disk().stallTime());
    assertThat(
            events.get("Reservation").stream()
                .filter(event -> event.getString("tier").equals("DEVICE"))
                .mapToLong(event -> event.getLong("reservedBytes"))
                .max())
        .hasValue(store.device().peakReservedBytes());
    assertThat(events.get("Trouble"))
        .singleElement()
        .matches(event -> event.getString("text").contains("'greedy'"));
    assertThat(events.get("Mark"))
        .extracting(event -> event.getString("label"))
        .containsExactly("step 0");
  }

  @Test
  void beanShowsTheStatisticsUntilTheRuntimeCloses() throws Exception {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    ObjectName all = new ObjectName("dev.headroom:*");
    ObjectName name = new ObjectName("dev.headroom:type=Runtime,backend=host,device=0,id=0");
    try (Headroom headroom = runtime(MIB).jmx(true).open();
        var _ = runtime(MIB).jmx(true).open();
        var _ = runtime(MIB).open()) {
      Workloads.mixed(headroom, 1);
      StoreStatistics store = headroom.store().statistics();
      assertThat(server.queryNames(all, null)).hasSize(2);
      assertThat(server.getAttribute(name, "BytesToDevice")).isEqualTo(store.bytesToDevice());
      assertThat(
              ((CompositeData) server.getAttribute(name, "Device"))
                  .getAll(new String[] {"budgetBytes", "evictions"}))
          .containsExactly(MIB, store.device().evictions());
      assertThat(server.invoke(name, "describeHeld", null, null))
          .asString()
          .contains("scope 'work'");
      headroom.store().closeAllTensors();
      assertThat(server.invoke(name, "releaseIdleMemory", null, null))
          .isEqualTo(store.device().reservedBytes());
    }
    assertThat(server.queryNames(all, null)).isEmpty();
  }

  @Test
  void closingWaitsForThePoolsThread() throws Exception {
    CompletableFuture<Thread> watcher = new CompletableFuture<>();
    try (Headroom headroom = runtime(MIB).open()) {
      headroom
          .pool()
          .addPressureListener(
              _ -> {
                watcher.complete(Thread.currentThread());
                long end = System.nanoTime() + 200_000_000;
                while (System.nanoTime() < end) {
                  LockSupport.parkNanos(end - System.nanoTime());
                }
              });
      headroom.newScope("s").buffer(MIB, headroom.device().newStream());
      watcher.get(30, TimeUnit.SECONDS);
    }
    assertThat(watcher.get().isAlive()).isFalse();
  }
}
