package dev.headroom.telemetry;

/** Hidden, so that no program's switch takes these for all that there will ever be. */
enum KnownOccasion implements LeakReport.Occasion {
  ASKED,
  SCOPE_CLOSED,
  RUNTIME_CLOSED,
  UNREACHABLE
}
