// A uPlot chart over the run's time, whose zoom and pointer are the view's.

import { element, showTooltip } from "#dom";
import * as format from "#format";
import { colour, font } from "#theme";

/** @import { Run } from "#data" */
/** @import { View } from "#view" */

/**
 * @typedef {object} Design
 * @property {number} height of the plot, without its margins
 * @property {number} top the value at the top of the plot
 * @property {uPlot.AlignedData} data
 * @property {uPlot.Series[]} series
 * @property {uPlot.Axis} axis the vertical one
 * @property {boolean} [namesMarks]
 * @property {boolean} [showsTime]
 * @property {(plot: uPlot) => void} [draw]
 * @property {(nanos: number, value: number, nanosPerPixel: number) => string[]} describe
 */

const AXIS_WIDTH = 92;
const TIME_HEIGHT = 22;
const MARKS_HEIGHT = 16;
const MARGIN = 6;

/** A shorter drag is a click. */
const LEAST_DRAG_PIXELS = 4;

/** Marks that lie closer are not all drawn. */
const LEAST_MARK_PIXELS = 12;

/**
 * @param {HTMLElement} parent
 * @param {Run} run
 * @param {View} view
 * @param {Design} design
 */
export function addChart(parent, run, view, design) {
  const above = design.namesMarks ? MARKS_HEIGHT : MARGIN;
  const height = above + design.height + (design.showsTime ? TIME_HEIGHT : MARGIN);
  const axis = { stroke: () => colour("quiet"), font: font(1), ticks: { show: false } };
  const grid = { stroke: () => colour("rule"), width: 1 };
  const plot = new uPlot(
    {
      width: parent.clientWidth,
      height,
      padding: [above, 24, design.showsTime ? 0 : MARGIN, 0],
      legend: { show: false },
      cursor: {
        x: false,
        y: false,
        points: { show: false },
        drag: { x: true, y: false, setScale: false, dist: LEAST_DRAG_PIXELS },
        bind: { dblclick: () => null },
      },
      scales: {
        x: { time: false, range: () => [view.from, view.to] },
        y: { range: () => [0, design.top] },
      },
      series: [{}, ...design.series],
      axes: [
        {
          ...axis,
          show: design.showsTime === true,
          size: TIME_HEIGHT,
          space: 110,
          grid: { show: false },
          incrs: Array.from({ length: 48 }, (_, i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3)),
          values: (_plot, ticks, _axis, _space, step) =>
            ticks.map((tick) => format.moment(tick, step, view.end)),
        },
        { ...axis, size: AXIS_WIDTH, grid, ...design.axis },
      ],
      hooks: {
        draw: [
          (self) => design.draw?.(self),
          (self) => drawMarks(self, run, design.namesMarks === true),
        ],
        setSelect: [(self) => zoomToSelection(self, view)],
      },
    },
    design.data,
    parent,
  );
  followPointer(plot, view, design);
  const line = plot.over.appendChild(element("div", "moment"));
  view.follow(["moment"], () => {
    line.style.left = `${(100 * (view.moment - view.from)) / view.span}%`;
  });
  view.follow(["range", "look"], () => plot.setScale("x", { min: view.from, max: view.to }));
  new ResizeObserver(() => plot.setSize({ width: parent.clientWidth, height })).observe(parent);
}

/**
 * @param {uPlot} plot
 * @param {View} view
 */
function zoomToSelection(plot, view) {
  const { left, width } = plot.select;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (width >= LEAST_DRAG_PIXELS) {
    view.show(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    view.hover(null);
  }
}

/**
 * @param {uPlot} plot
 * @param {View} view
 * @param {Design} design
 */
function followPointer(plot, view, design) {
  const over = plot.over;
  /** @param {MouseEvent} event */
  function timeOf(event) {
    const box = over.getBoundingClientRect();
    const share = (event.clientX - box.left) / box.width;
    return view.from + view.span * Math.max(0, Math.min(1, share));
  }
  over.addEventListener("mousemove", (event) => {
    const box = over.getBoundingClientRect();
    const value = (design.top * (box.bottom - event.clientY)) / box.height;
    view.hover(timeOf(event));
    showTooltip(event, design.describe(view.moment, value, view.span / box.width));
  });
  over.addEventListener("mouseleave", (event) => {
    view.hover(null);
    showTooltip(event, []);
  });
  over.addEventListener("click", (event) => view.pin(timeOf(event)));
  over.addEventListener("dblclick", () => view.show(0, view.end));
  over.addEventListener(
    "wheel",
    (event) => {
      // A plain turn still scrolls the page. A pinch arrives with the control key.
      if (event.ctrlKey || event.metaKey) {
        event.preventDefault();
        view.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        event.preventDefault();
        view.pan((view.span * event.deltaX) / over.clientWidth);
      }
    },
    { passive: false },
  );
}

/**
 * @param {uPlot} plot
 * @param {Run} run
 * @param {boolean} withNames
 */
function drawMarks(plot, run, withNames) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  ctx.save();
  ctx.font = font(scale);
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  ctx.fillStyle = colour("quiet");
  let lineFreeFrom = bbox.left;
  let nameFreeFrom = bbox.left;
  for (const mark of run.marks) {
    const x = Math.round(plot.valToPos(mark.time, "x", true));
    if (x >= lineFreeFrom && x <= bbox.left + bbox.width) {
      const isNamed = withNames && x >= nameFreeFrom;
      const top = isNamed ? 0 : bbox.top;
      ctx.globalAlpha = 0.5;
      ctx.fillRect(x, top, scale, bbox.top + bbox.height - top);
      lineFreeFrom = x + LEAST_MARK_PIXELS * scale;
      if (isNamed) {
        ctx.globalAlpha = 1;
        ctx.fillText(mark.label, x + 4 * scale, bbox.top - 2 * scale);
        nameFreeFrom = lineFreeFrom + ctx.measureText(mark.label).width;
      }
    }
  }
  ctx.restore();
}

/**
 * Writes as much of a name's end as fits into a bar, if that is enough to read.
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} name
 * @param {number} left
 * @param {number} width
 * @param {number} middle
 */
export function writeInBar(ctx, name, left, width, middle) {
  const scale = uPlot.pxRatio;
  const room = width - 8 * scale;
  if (name && room > 36 * scale) {
    ctx.font = font(scale);
    const fitting = Math.floor((name.length * room) / ctx.measureText(name).width);
    const text = fitting >= name.length ? name : `…${name.slice(name.length - fitting + 2)}`;
    ctx.fillStyle = colour("card");
    ctx.textAlign = "left";
    ctx.textBaseline = "middle";
    ctx.fillText(text, left + 4 * scale, middle, room);
  }
}
