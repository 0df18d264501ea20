// The lanes: when kernels, transfers and the disk were busy, and when work was stalled.

import { addChart, writeInBar } from "#chart";
import { lastAtMost } from "#data";
import { byId, key } from "#dom";
import * as format from "#format";
import { colour } from "#theme";

/** @import { Run, Track } from "#data" */
/** @import { View } from "#view" */

const LANE_HEIGHT = 22;

/** These are shown even when empty, since that is worth seeing. */
const USUAL_LANES = ["compute", "uploads", "downloads", "disk"];

/** A narrower bar is drawn as its share of a column of pixels. */
const LEAST_BAR_PIXELS = 4;

/** @type {Record<string, string>} */
const INKS = {
  compute: "blue",
  stall: "red",
  host_lease: "pink",
  upload: "teal",
  download: "violet",
  disk_write: "amber",
  disk_read: "pink",
  source_read: "olive",
};

/** @param {Track} track */
function inkOf(track) {
  return INKS[track.kind] ?? "slate";
}

/** @param {Run} run */
function lanesOf(run) {
  const names = [...new Set(run.tracks.map((track) => track.lane))];
  USUAL_LANES.forEach((usual, i) => {
    if (!names.some((name) => name.startsWith(usual))) {
      const next = names.findIndex((name) => USUAL_LANES.indexOf(name) > i || /wait/.test(name));
      names.splice(i === 0 ? 0 : next < 0 ? names.length : next, 0, usual);
    }
  });
  return names.map((name) => ({ name, tracks: run.tracks.filter((track) => track.lane === name) }));
}

/**
 * @param {Run} run
 * @param {View} view
 */
export function showLanes(run, view) {
  const lanes = lanesOf(run);
  const inks = run.tracks.map((track) => [track.kind in INKS ? track.title : "wait", inkOf(track)]);
  byId("lane-key").append(
    ...Object.entries(Object.fromEntries(inks)).map(([label, ink]) => key(ink, label)),
  );
  addChart(byId("lanes"), run, view, {
    height: lanes.length * LANE_HEIGHT,
    top: lanes.length,
    showsTime: true,
    data: [
      [0, view.end],
      [0, 0],
    ],
    series: [{ paths: () => null, points: { show: false } }],
    axis: {
      space: 1,
      grid: { show: false },
      splits: () => lanes.map((_, i) => i + 0.5),
      values: () => lanes.map((lane) => lane.name).reverse(),
    },
    draw: (plot) => {
      lanes.forEach((lane, i) => {
        drawLane(plot, run, view, lane.tracks, i);
      });
    },
    describe: (nanos, value, nanosPerPixel) => {
      const found = nearest(lanes[lanes.length - 1 - Math.floor(value)]?.tracks ?? [], nanos);
      return found && found.distance <= 2 * nanosPerPixel ? describe(run, view, found) : [];
    },
  });
  view.follow(["moment"], () => {
    const busy = lanes.flatMap(({ tracks }) => {
      const found = nearest(tracks, view.moment);
      return found?.distance === 0 ? [describe(run, view, found)[0]] : [];
    });
    byId("activity").textContent =
      `At ${view.timeText(view.moment)}: ${busy.join(" · ") || "nothing was running"}`;
  });
}

/**
 * @param {Track[]} tracks
 * @param {number} nanos
 */
function nearest(tracks, nanos) {
  let best = null;
  for (const track of tracks) {
    // Bars can overlap, so one that started long before may be the one.
    const next = Math.min(track.start.length - 1, lastAtMost(track.start, nanos) + 1);
    for (let index = next; index >= 0 && best?.distance !== 0; index--) {
      const start = track.start[index];
      const distance = Math.max(0, start - nanos, nanos - start - track.length[index]);
      if (!best || distance < best.distance) {
        best = { track, index, distance };
      }
    }
  }
  return best;
}

/**
 * @param {Run} run
 * @param {View} view
 * @param {{track: Track, index: number}} bar
 */
function describe(run, view, { track, index }) {
  const owner = run.owners[track.owner[index]];
  const busy = track.length[index] - track.idle[index];
  const bytes = track.bytes[index];
  const isMerged = track.count[index] > 1;
  const link = track.kind === "stall" ? " before " : " of ";
  const lines = [
    isMerged
      ? `${track.title} × ${format.count(track.count[index])}, merged`
      : track.title + (owner ? link + owner.name : ""),
    `${format.duration(busy)}${isMerged ? " in all" : ""}, from ${view.timeText(track.start[index])}`,
  ];
  if (track.kind === "compute" || track.kind === "host_lease") {
    lines.push(`${format.size(bytes)} leased`);
  } else if (bytes > 0) {
    lines.push(format.size(bytes) + (busy > 0 ? ` at ${format.size((1e9 * bytes) / busy)}/s` : ""));
  }
  return owner ? [...lines, isMerged ? `such as ${owner.name}` : `in ${owner.scope}`] : lines;
}

/**
 * Draws wide bars as they are. Narrow ones are stacked in their column of pixels, each as high as
 * its share of that time, so that the ink is in proportion to the time at every zoom.
 * @param {uPlot} plot
 * @param {Run} run
 * @param {View} view
 * @param {Track[]} tracks
 * @param {number} position
 */
function drawLane(plot, run, view, tracks, position) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const columns = Math.floor(bbox.width);
  const perNano = columns / view.span;
  const height = (LANE_HEIGHT - 4) * scale;
  const bottom = bbox.top + (position + 1) * LANE_HEIGHT * scale - 2 * scale;
  const filled = new Float64Array(columns);
  /** @type {[string, number, number][]} */
  const wide = [];
  /** @type {Set<number>} */
  const chosenColumns = new Set();
  ctx.save();
  ctx.translate(bbox.left, bottom);
  ctx.fillStyle = colour("page");
  ctx.fillRect(0, -height, columns, height);
  ctx.globalAlpha = view.chosen < 0 ? 1 : 0.3;
  for (const track of tracks) {
    const shares = new Float64Array(columns);
    for (let i = lastAtMost(track.start, view.to); i >= 0; i--) {
      const left = Math.max(0, (track.start[i] - view.from) * perNano);
      const right = Math.min(columns, (track.start[i] + track.length[i] - view.from) * perNano);
      const density = 1 - track.idle[i] / Math.max(1, track.length[i]);
      for (let x = Math.floor(left); x < right; x++) {
        shares[x] += density * (Math.min(right, x + 1) - Math.max(left, x));
        if (view.chosen >= 0 && track.owner[i] === view.chosen && track.kind !== "stall") {
          chosenColumns.add(x);
        }
      }
      if (right - left >= LEAST_BAR_PIXELS * scale && track.count[i] === 1) {
        const name = track.kind === "stall" ? undefined : run.owners[track.owner[i]]?.name;
        wide.push([name ?? track.title, left, right - left]);
      }
    }
    ctx.fillStyle = colour(inkOf(track));
    shares.forEach((share, x) => {
      const added = share > 0 ? Math.min(1 - filled[x], Math.max(share, scale / height)) : 0;
      filled[x] += added;
      ctx.fillRect(x, -filled[x] * height, 1, added * height);
    });
  }
  ctx.globalAlpha = 1;
  ctx.fillStyle = colour("text");
  for (const x of chosenColumns) {
    ctx.fillRect(x, -height, scale, height);
  }
  let nameFreeUntil = columns;
  for (const [name, left, width] of wide.sort((one, other) => other[1] - one[1])) {
    ctx.fillStyle = colour("card");
    if (width >= 3 * LEAST_BAR_PIXELS * scale) {
      ctx.fillRect(Math.floor(left), -height, 1, height);
    }
    writeInBar(ctx, name, left, Math.min(width, nameFreeUntil - left), -height / 2);
    nameFreeUntil = left;
  }
  ctx.restore();
}
