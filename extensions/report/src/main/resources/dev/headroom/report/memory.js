// A chart for each tier: what it held, against its budget.

import { addChart } from "#chart";
import { largest, lastAtMost } from "#data";
import { byId, coloured, element } from "#dom";
import * as format from "#format";
import { colour } from "#theme";

/** @import { Run, Tier } from "#data" */
/** @import { View } from "#view" */

/** A budget further above the peak would flatten the curves, so it is only named. */
const MOST_BUDGET_OVER_PEAK = 3;

/** @type {{field: "used" | "reserved" | "budget", label: string, swatch: string, ink: string}[]} */
const CURVES = [
  { field: "used", label: "in use", swatch: "swatch", ink: "blue" },
  { field: "reserved", label: "reserved", swatch: "swatch", ink: "wash" },
  { field: "budget", label: "budget", swatch: "swatch dashed", ink: "text" },
];

/**
 * @param {Run} run
 * @param {View} view
 */
export function showMemory(run, view) {
  for (const tier of run.tiers) {
    const keys = element("span", "keys");
    const title = element("h3", "", tier.name[0].toUpperCase() + tier.name.slice(1));
    const panel = element("div", "", element("div", "caption", title, keys));
    panel.id = `tier-${tier.name}`;
    byId("tiers").append(panel);
    const peak = Math.max(largest(tier.reserved), largest(tier.used));
    const budget = largest(tier.budget);
    if (peak === 0 && tier !== run.tiers[0]) {
      keys.append(`not used, of a budget of ${format.size(budget)}`);
      continue;
    }
    const showsBudget = budget <= MOST_BUDGET_OVER_PEAK * peak || peak === 0;
    addReadouts(keys, tier, view);
    keys.append(showsBudget ? "" : "(the budget is above the chart)");
    addCurves(panel, run, view, tier, Math.max(1024, peak, showsBudget ? budget : 0));
  }
}

/**
 * @param {Tier} tier
 * @param {number} nanos
 */
function sizesAt(tier, nanos) {
  const index = lastAtMost(tier.time, nanos);
  return CURVES.map(({ field }) => format.size(tier[field][index] ?? 0));
}

/**
 * @param {HTMLElement} keys
 * @param {Tier} tier
 * @param {View} view
 */
function addReadouts(keys, tier, view) {
  const outputs = CURVES.map(({ label, swatch, ink }) => {
    const output = element("output", "");
    output.ariaLive = "off";
    keys.append(element("span", "", coloured(swatch, ink), `${label} `, output));
    return output;
  });
  view.follow(["moment"], () => {
    sizesAt(tier, view.moment).forEach((text, i) => {
      outputs[i].textContent = text;
    });
  });
}

/**
 * @param {HTMLElement} panel
 * @param {Run} run
 * @param {View} view
 * @param {Tier} tier
 * @param {number} highest
 */
function addCurves(panel, run, view, tier, highest) {
  const isDevice = tier === run.tiers[0];
  const top = highest * 1.06;
  const step = 2 ** Math.ceil(Math.log2(top / (isDevice ? 5 : 3)));
  const stepped = { paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } };
  /** @type {(values: number[]) => number[]} */
  const toEnd = (values) => [0, ...values, values.at(-1) ?? 0];
  // The first events set the budget, which was not 0 before them.
  const setFrom = tier.budget.findIndex((bytes) => bytes > 0);
  const budget = toEnd(tier.budget).map((bytes, i) => (i > setFrom ? bytes : tier.budget[setFrom]));
  addChart(panel, run, view, {
    height: isDevice ? 104 : 52,
    top,
    namesMarks: isDevice,
    data: [[0, ...tier.time, view.end], toEnd(tier.reserved), toEnd(tier.used), budget],
    series: [
      { ...stepped, width: 1, stroke: () => colour("wash"), fill: () => colour("wash") },
      { ...stepped, width: 1, stroke: () => colour("blue"), fill: () => colour("blue") },
      { ...stepped, width: 1.5, stroke: () => colour("text"), dash: [6, 4] },
    ],
    axis: {
      space: 1,
      splits: () => Array.from({ length: Math.floor(top / step) + 1 }, (_, i) => i * step),
      values: (_plot, ticks) => ticks.map(format.size),
    },
    describe: (nanos) => [
      `${tier.name} at ${view.timeText(nanos)}`,
      ...sizesAt(tier, nanos).map((text, i) => `${CURVES[i].label}: ${text}`),
    ],
  });
}
