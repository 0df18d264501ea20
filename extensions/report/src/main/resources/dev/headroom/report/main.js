// Builds the page from its data.

import { AddressMap } from "#address-map";
import { addControls } from "#controls";
import { loadRun } from "#data";
import { showLanes } from "#lanes";
import { showMemory } from "#memory";
import { showSummary } from "#summary";
import { showTable } from "#table";
import { followTheme } from "#theme";
import { View } from "#view";

const run = await loadRun();
const view = new View(run.end, run.telling);
followTheme(() => view.tell("look"));
showSummary(run);
showTable(run, view);
addControls(run, view);
showMemory(run, view);
showLanes(run, view);
new AddressMap(run, view).show();

// uPlot draws in a microtask. This says how long opening took, for whoever waits for the page.
setTimeout(() => {
  document.body.dataset.readyMillis = performance.now().toFixed();
});
