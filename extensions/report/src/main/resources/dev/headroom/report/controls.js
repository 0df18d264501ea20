// The buttons and keys that move the view.

import { byId } from "#dom";

/** @import { Run } from "#data" */
/** @import { View } from "#view" */

/** The share of the range by which an arrow key moves the moment. With shift, ten times that. */
const KEY_STEP = 0.005;

/**
 * @param {Run} run
 * @param {View} view
 */
export function addControls(run, view) {
  const buttons = {
    earlier: () => view.pan(-view.span / 2),
    later: () => view.pan(view.span / 2),
    "zoom-in": () => view.zoom(0.5),
    "zoom-out": () => view.zoom(2),
    "zoom-reset": () => view.show(0, view.end),
  };
  for (const [id, action] of Object.entries(buttons)) {
    byId(id).addEventListener("click", action);
  }
  byId("timeline").addEventListener("keydown", (event) => {
    const step = view.span * KEY_STEP * (event.shiftKey ? 10 : 1);
    const action = {
      ArrowLeft: () => view.pin(view.moment - step),
      ArrowRight: () => view.pin(view.moment + step),
      Home: () => view.pin(0),
      End: () => view.pin(view.end),
      "+": buttons["zoom-in"],
      "=": buttons["zoom-in"],
      "-": buttons["zoom-out"],
      0: buttons["zoom-reset"],
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  });
  view.follow(["range"], () => {
    byId("range").textContent = `${view.timeText(view.from)} – ${view.timeText(view.to)}`;
  });
  addMarks(run, view);
}

/**
 * @param {Run} run
 * @param {View} view
 */
function addMarks({ marks }, view) {
  const select = /** @type {HTMLSelectElement} */ (byId("marks"));
  select.hidden = marks.length === 0;
  select.append(new Option("Zoom to…"), ...marks.map((mark) => new Option(mark.label)));
  select.addEventListener("change", () => {
    const index = select.selectedIndex;
    view.show(
      marks[index - 1]?.time ?? 0,
      index === 0 ? view.end : (marks[index]?.time ?? view.end),
    );
    select.selectedIndex = index;
  });
  view.follow(["range"], () => {
    select.selectedIndex = 0;
  });
}
