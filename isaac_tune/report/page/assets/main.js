// Starts the page. Charts are drawn one at a time, and only near the screen, so that a large sweep never blocks it.
"use strict";

const MOST_RUNS_TO_DRAW_AHEAD = 300;

const staleCharts = new Set();
let drawingTimer = null;

function redrawCharts() {
  staleCharts.clear();
  for (const node of document.querySelectorAll(".chart")) staleCharts.add(node);
  drawSoon();
}

function drawSoon() {
  document.body.setAttribute("aria-busy", "true");
  drawingTimer ??= setTimeout(drawNextChart, 10);
}

/** How many pixels of scrolling would bring the node into view. */
function distanceFromView(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return Math.max(0, -bottom, top - innerHeight);
}

function drawNextChart() {
  const [node] = [...staleCharts].sort((a, b) => distanceFromView(a) - distanceFromView(b));
  drawingTimer = null;
  if (!node || (sweep.runs.length > MOST_RUNS_TO_DRAW_AHEAD && distanceFromView(node) > innerHeight / 2)) {
    document.body.setAttribute("aria-busy", "false");
    return;
  }
  staleCharts.delete(node);
  drawSoon();
  drawChart(node);
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  redrawCharts();
}

async function copyCommand() {
  getSelection().selectAllChildren(byId("command")); // enough for Ctrl+C, where the clipboard is refused
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Press Ctrl+C";
  }
}

/** A chart's controls also decide whether it can show the selected run. */
function redraw() {
  drawSelection();
  redrawCharts();
}

/** Also after each update of a live page. */
function showSweep() {
  if (byId("runs")) startTable();
  if (byId("bands")) startBands(redraw);
  if (byId("trade-off")) startTradeOff(redraw);
  redraw();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
addEventListener("scroll", drawSoon);
addEventListener("resize", redrawCharts);
addEventListener("beforeprint", () => staleCharts.forEach((node) => drawChart(node)));
addEventListener("keydown", ({ key }) => key === "Escape" && selectRun(null));
document.addEventListener("run-selected", showSweep);
document.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-run]")?.dataset.run;
  if (id) selectRun(id);
  if (target.id === "theme") setTheme(document.documentElement.dataset.theme !== "dark");
  if (target.id === "copy") copyCommand();
});

takeData(embedded.parts);
setTheme(prefersDark.matches);
showSweep();
