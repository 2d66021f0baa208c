// Why a chart does not show the selected run. Each reason is null where the chart does show it.
"use strict";

const whyNoCurve = (run) => (run.steps.length ? null : "it has not logged the metric");

function whyNotInBands(run) {
  if (byId("bands-axis").value !== "steps") return "a single run is drawn only against steps";
  return run.task === byId("bands-task").value ? whyNoCurve(run) : "the chart shows another task";
}

function whyNotInProgress(run) {
  if (run.outcome === "running") return "it is still running";
  return run.score === null ? "it has no score" : null;
}

function whyNotInTradeOff(run) {
  if (tradeOffPoints().some(({ runs }) => runs.includes(run.id))) return null;
  const hasPoint = sweep.tradeOff.points.some(({ runs }) => runs.includes(run.id));
  return hasPoint ? "it has no value for one of the two metrics" : "its configuration has no completed run with a score";
}

function whyNotInTerms(run) {
  const isDrawn = sweep.terms.some((term) => [...term.tuned, ...term.defaults, ...term.others].some((curve) => curve.run === run.id));
  return isDrawn ? null : "only the terms of the latest runs that have ended are drawn";
}

function whyNotInParameters(run) {
  if (run.isDefaults) return "the defaults set no searched value";
  const lacking = sweep.parameters.filter((_, index) => run.values[index] === null);
  return lacking.length ? `it has no value for ${lacking.map(({ name }) => name).join(", ")}` : null;
}

/** In the order of the page, each with its section's title. */
function absences(run) {
  const reasons = {
    terms: whyNotInTerms,
    comparison: whyNotInBands,
    learning: whyNoCurve,
    "progress-section": whyNotInProgress,
    "trade-off-section": whyNotInTradeOff,
    parameters: whyNotInParameters,
  };
  return Object.entries(reasons)
    .filter(([id]) => byId(id))
    .map(([id, whyNot]) => [byId(id).querySelector("h2").textContent, whyNot(run)])
    .filter(([, reason]) => reason);
}
