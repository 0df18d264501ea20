// The table of tensors, which sorts by any column.

import { largest, sum } from "#data";
import { byId, element } from "#dom";
import * as format from "#format";
import { trafficMeter } from "#summary";

/** @import { Owner, Run } from "#data" */
/** @import { View } from "#view" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(owner: Owner) => string | number} value
 * @property {(value: number) => string} [show] for a number
 * @property {boolean} [adds] whether its sum means something
 */

const FIRST_ROWS = 20;

/** @param {Owner} owner */
function traffic(owner) {
  return owner.toDevice + owner.fromDevice;
}

/** @type {Column} */
const TRAFFIC = { title: "traffic", value: traffic, show: format.size, adds: true };

/** @type {Column[]} */
const COLUMNS = [
  { title: "name", value: (it) => it.name },
  { title: "scope", value: (it) => it.scope },
  { title: "size", value: (it) => it.bytes, show: format.size },
  { title: "made", value: (it) => it.created, show: format.count, adds: true },
  { title: "hits", value: (it) => it.hits, show: format.count, adds: true },
  { title: "misses", value: (it) => it.misses, show: format.count, adds: true },
  { title: "evictions", value: (it) => it.evictions, show: format.count, adds: true },
  { title: "uploads", value: (it) => it.toDevice, show: format.size, adds: true },
  { title: "downloads", value: (it) => it.fromDevice, show: format.size, adds: true },
  { title: "disk", value: (it) => it.disk, show: format.size, adds: true },
  TRAFFIC,
];

const collator = new Intl.Collator("en", { numeric: true });

/**
 * @param {Column} column
 * @param {string | number} value
 */
function cell(column, value) {
  const made = element(
    "td",
    column.show ? "number" : "",
    column.show?.(Number(value)) ?? `${value}`,
  );
  made.title = column.show ? format.count(Number(value)) : "";
  return made;
}

/**
 * @param {Run} run
 * @param {View} view
 */
export function showTable({ owners }, view) {
  const filter = /** @type {HTMLInputElement} */ (byId("filter"));
  const mostTraffic = largest(owners.map(traffic));
  let sortedBy = TRAFFIC;
  let direction = -1;
  let shown = FIRST_ROWS;

  const headers = COLUMNS.map((column) => {
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      direction = column === sortedBy ? -direction : column.show ? -1 : 1;
      sortedBy = column;
      fill();
    });
    return element("th", column.show ? "number" : "", button);
  });

  /** @param {Owner} owner */
  function row(owner) {
    const index = owners.indexOf(owner);
    const name = element("button", "", owner.name);
    name.title = `${owner.name}\n${owner.type}`;
    name.ariaPressed = String(index === view.chosen);
    name.addEventListener("click", () => {
      view.choose(index === view.chosen ? -1 : index);
      for (const other of byId("rows").querySelectorAll("button")) {
        other.ariaPressed = String(other === name && view.chosen >= 0);
      }
    });
    const meter = element("td", "", trafficMeter(owner, mostTraffic));
    meter.style.minWidth = "100px";
    const figures = COLUMNS.slice(1).map((column) => cell(column, column.value(owner)));
    return element("tr", "", element("td", "", name), ...figures, meter);
  }

  /** @type {(one: Owner, other: Owner) => number} */
  function compare(one, other) {
    const [a, b] = [sortedBy.value(one), sortedBy.value(other)];
    return direction * (sortedBy.show ? Number(a) - Number(b) : collator.compare(`${a}`, `${b}`));
  }

  function fill() {
    const sought = filter.value.trim().toLowerCase();
    const matching = owners
      .filter((owner) => `${owner.name}\n${owner.scope}`.toLowerCase().includes(sought))
      .sort(compare);
    headers.forEach((header, i) => {
      header.ariaSort = COLUMNS[i] !== sortedBy ? null : direction > 0 ? "ascending" : "descending";
    });
    const sums = COLUMNS.slice(1).map((column) =>
      column.adds
        ? cell(column, sum(matching.map((owner) => Number(column.value(owner)))))
        : element("td", ""),
    );
    const all = element("td", "", `all ${format.count(matching.length)}`);
    byId("rows").replaceChildren(...matching.slice(0, shown).map(row));
    byId("sums").replaceChildren(element("tr", "", all, ...sums));
    byId("tensor-count").textContent =
      `${format.count(Math.min(shown, matching.length))} of ${format.count(matching.length)}`;
    byId("more").hidden = matching.length <= shown;
  }

  byId("columns").append(...headers, element("td", ""));
  byId("more").addEventListener("click", () => {
    shown *= 4;
    fill();
  });
  filter.addEventListener("input", fill);
  fill();
}
