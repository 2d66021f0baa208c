// The sweep's data, the selected run, and the wording that the charts and the table share.
"use strict";

const embedded = JSON.parse(document.getElementById("data").textContent);
const sweep = { runs: [] };
const runsById = new Map();
const view = { selected: null };

/** Parts are named `overview` and `run/ID`. One that is null is gone. */
function takeData(parts) {
  Object.assign(sweep, parts.overview);
  for (const [key, run] of Object.entries(parts)) {
    if (!key.startsWith("run/")) continue;
    if (run) runsById.set(run.id, run);
    else runsById.delete(key.slice("run/".length));
  }
  sweep.runs = [...runsById.values()].sort((a, b) => a.id - b.id);
  view.selected = runsById.get(view.selected?.id) ?? null;
}

const badge = (text) => element("span", { className: `badge ${text}` }, text);

function numberText(value) {
  if (value === null || value === undefined) return "";
  const size = Math.abs(value);
  if (size < 1e15 && (Number.isInteger(value) || size >= 1e4)) return value.toFixed(0);
  return size < 1e-4 || size >= 1e15 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

function durationText(seconds) {
  const unit = timeUnit(seconds);
  return `${(seconds / unit.seconds).toFixed(1)} ${unit.name}`;
}

function valueText(run, index, format = numberText) {
  const value = run.values[index];
  if (value === null) return isInactive(run, index) ? "" : "default";
  return sweep.parameters[index].choices?.[value] ?? format(value);
}

function isInactive(run, index) {
  return run.values[index] === null && sweep.parameters[index].isConditional && !run.isDefaults;
}

const isIneligible = (run) => run.breaches.length > 0;

/** A run's outcome, with all the ways to fail as one. */
function kindOf(run) {
  if (run.mayWin || run.outcome === "completed") return "completed";
  return ["stopped", "running", "interrupted"].includes(run.outcome) ? run.outcome : "failed";
}

function selectRun(id) {
  view.selected = runsById.get(id) ?? null;
  document.dispatchEvent(new Event("run-selected"));
}
