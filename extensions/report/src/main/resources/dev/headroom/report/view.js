// What the reader is looking at. Every chart follows it, which is what links them.

import * as format from "#format";

/** @typedef {"range" | "moment" | "look"} Change */

const NARROWEST_NANOS = 1000;

/** About how many moments of a range the pointer can tell apart. */
const MOMENTS = 1000;

export class View {
  /** @type {[Change, () => void][]} */
  #listeners = [];

  /** @type {number | null} */
  #hovered = null;

  #pinned;

  /** The index of the owner that stands out, or -1. */
  chosen = -1;

  /**
   * @param {number} end the run's length
   * @param {number} pinned the moment that is shown while the pointer is elsewhere
   */
  constructor(end, pinned) {
    this.end = Math.max(NARROWEST_NANOS, end);
    this.from = 0;
    this.to = this.end;
    this.#pinned = pinned;
  }

  get span() {
    return this.to - this.from;
  }

  get moment() {
    return this.#hovered ?? this.#pinned;
  }

  /** @param {number} nanos */
  timeText(nanos) {
    return format.moment(nanos, this.span / MOMENTS, this.end);
  }

  /**
   * Calls a listener now, and after each of these changes.
   * @param {Change[]} changes
   * @param {() => void} listener
   */
  follow(changes, listener) {
    for (const change of changes) {
      this.#listeners.push([change, listener]);
    }
    listener();
  }

  /** @param {Change} change */
  tell(change) {
    for (const [wanted, listener] of this.#listeners) {
      if (wanted === change) {
        listener();
      }
    }
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const span = Math.min(this.end, Math.max(NARROWEST_NANOS, to - from));
    this.from = Math.max(0, Math.min(this.end - span, from));
    this.to = this.from + span;
    if (this.#pinned < this.from || this.#pinned > this.to) {
      this.#pinned = this.from + span / 2;
    }
    this.tell("range");
    this.tell("moment");
  }

  /** @param {number} factor by which the range grows around the moment */
  zoom(factor) {
    const scale = Math.max(factor, NARROWEST_NANOS / this.span);
    const at = this.moment;
    this.show(at - (at - this.from) * scale, at + (this.to - at) * scale);
  }

  /** @param {number} nanos */
  pan(nanos) {
    this.show(this.from + nanos, this.to + nanos);
  }

  /** @param {number | null} nanos */
  hover(nanos) {
    this.#hovered = nanos;
    this.tell("moment");
  }

  /** @param {number} nanos */
  pin(nanos) {
    const at = Math.max(0, Math.min(this.end, nanos));
    this.#pinned = at;
    this.#hovered = null;
    if (at < this.from || at > this.to) {
      this.pan(at < this.from ? at - this.from : at - this.to);
      this.#pinned = at;
    }
    this.tell("moment");
  }

  /** @param {number} owner */
  choose(owner) {
    this.chosen = owner;
    this.tell("look");
  }
}
