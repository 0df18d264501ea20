package dev.headroom.it.kill;

/** What a run of {@code train --save} is doing, in order. */
enum Phase {
  OPENING("starting, resuming, or clearing leftovers"),
  TRAINING("training, with no write to the spill file seen"),
  SPILLING("training, in a write to the spill file"),
  WEIGHTS("saving: writing the weights"),
  STATE("saving: writing the optimizer's state"),
  SUBFOLDER("saving: placing the state, manifest and config"),
  SWITCHED("saving: new weights in place, not yet reported"),
  FINISHED("after the save");

  final String description;

  Phase(String description) {
    this.description = description;
  }

  boolean isBefore(Phase other) {
    return compareTo(other) < 0;
  }
}
