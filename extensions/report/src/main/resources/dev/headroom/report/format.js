// Figures as people read them, always with their units.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** @param {number} nanos */
function timeUnit(nanos) {
  return TIME_UNITS.find(([unit]) => nanos >= unit) ?? TIME_UNITS[0];
}

/**
 * As ByteSize writes it, so that sentences and charts agree.
 * @param {number} bytes
 */
export function size(bytes) {
  const power = Math.min(SIZE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(2))} ${SIZE_UNITS[power]}`;
}

/** @param {number} nanos */
export function duration(nanos) {
  const [unit, name] = timeUnit(nanos);
  return `${Number((nanos / unit).toPrecision(3))} ${name}`;
}

/**
 * A time in a run, with as many digits as tell it from its neighbours.
 * @param {number} nanos
 * @param {number} stepNanos how far away they are
 * @param {number} runNanos the run's length, which chooses the unit
 */
export function moment(nanos, stepNanos, runNanos) {
  const [unit, name] = timeUnit(runNanos);
  const digits = Math.ceil(Math.log10(unit / Math.max(1, stepNanos)) - 1e-9);
  return `${(nanos / unit).toFixed(Math.max(0, digits))} ${name}`;
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {string} thing
 */
export function countOf(value, thing) {
  return `${count(value)} ${thing}${value === 1 ? "" : "s"}`;
}

/**
 * Shows 0% and 100% only where they are exact.
 * @param {number} share NaN if there is nothing to share
 */
export function percent(share) {
  const whole = Math.round(100 * share);
  const shown = share > 0 && share < 1 ? Math.min(99, Math.max(1, whole)) : whole;
  return Number.isNaN(share) ? "–" : `${shown}%`;
}
