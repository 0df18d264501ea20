package dev.headroom.report;

import dev.headroom.report.Owners.Owner;
import org.jspecify.annotations.Nullable;

/**
 * Something that took time.
 *
 * @param actor the stream of compute and stalls, the thread of a wait, else 0
 * @param owner the tensor that was moved, or that best tells a lease from others
 */
record Activity(Kind kind, long actor, long start, long end, @Nullable Owner owner, long bytes) {
  /** The lanes, from the top. */
  enum Lane {
    COMPUTE("compute"),
    HOST("host leases"),
    UPLOADS("uploads"),
    DOWNLOADS("downloads"),
    DISK("disk"),
    WAITS("thread waits");

    final String title;

    Lane(String title) {
      this.title = title;
    }
  }

  enum Kind {
    COMPUTE(Lane.COMPUTE, "compute"),
    STALL(Lane.COMPUTE, "stall"),
    HOST_LEASE(Lane.HOST, "host lease"),
    UPLOAD(Lane.UPLOADS, "upload"),
    DOWNLOAD(Lane.DOWNLOADS, "download"),
    DISK_WRITE(Lane.DISK, "spill write"),
    DISK_READ(Lane.DISK, "spill read"),
    SOURCE_READ(Lane.DISK, "source read"),
    LEASE_WAIT(Lane.WAITS, "wait for other leases"),
    HOST_WAIT(Lane.WAITS, "wait for host memory"),
    LOAD_WAIT(Lane.WAITS, "wait for reading"),
    DEVICE_WAIT(Lane.WAITS, "wait for the device");

    final Lane lane;
    final String title;

    Kind(Lane lane, String title) {
      this.lane = lane;
      this.title = title;
    }
  }

  long nanos() {
    return end - start;
  }
}
